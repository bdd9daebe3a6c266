sources += files('checks.c', 'predicate.c', 'text.c')
