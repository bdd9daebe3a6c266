sources += files('case.c', 'folder.c', 'graph.c', 'settings.c', 'value.c')
sources += files('cut.c', 'edit.c', 'recording.c', 'switches.c', 'symbols.c')
sources += files('print.c', 'print_expression.c', 'print_higher_order.c', 'print_names.c')
