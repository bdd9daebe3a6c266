sources += files('case.c', 'folder.c', 'graph.c', 'settings.c', 'value.c')
sources += files('cut.c', 'devices.c', 'edit.c', 'recording.c', 'switches.c', 'symbols.c')
sources += files('print.c', 'print_export.c', 'print_expression.c', 'print_higher_order.c', 'print_names.c',
  'print_settings.c', 'print_triton.c')
sources += files('pt2.c', 'pt2_graph.c', 'pt2_inputs.c', 'pt2_origin.c', 'pt2_value.c')
