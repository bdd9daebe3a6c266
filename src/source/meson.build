sources += files('begin.c', 'edit.c', 'subject.c', 'table.c')
subdir('passes')
