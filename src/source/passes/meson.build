sources += files('expressions.c', 'items.c', 'statements.c', 'values.c', 'variables.c')
