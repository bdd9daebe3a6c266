sources += files('asking.c', 'bisect.c', 'explain.c', 'hang.c', 'journal.c', 'rank.c', 'rate.c')
sources += files('recorded.c', 'search.c')
subdir('passes')
