sources += files('explain.c', 'rank.c', 'recorded.c', 'subject.c')
subdir('passes')
