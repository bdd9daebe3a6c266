sources += files('asking.c', 'bisect.c', 'hang.c', 'journal.c', 'rate.c', 'refine.c', 'search.c', 'verdict.c')
