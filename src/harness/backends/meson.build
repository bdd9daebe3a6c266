sources += files('aoti.c', 'command.c', 'compile.c', 'table.c', 'xla.c')
