sources += files('confirm.c', 'finish.c', 'output.c', 'saving.c', 'session.c', 'setup.c')
