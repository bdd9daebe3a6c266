sources += files('expression.c', 'higher_order.c', 'module.c', 'names.c', 'print.c', 'settings.c', 'triton.c')
