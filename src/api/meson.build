sources += files('checks.c', 'non_finite.c', 'predicate.c', 'text.c')
