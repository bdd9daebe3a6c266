sources += files('cause.c', 'explain.c', 'layer.c', 'op_names.c', 'rank.c', 'recorded.c', 'subject.c')
subdir('passes')
