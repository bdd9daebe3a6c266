sources += files('blame.c', 'confirm.c', 'finish.c', 'output.c', 'predicate.c', 'saving.c', 'session.c', 'setup.c')
