sources += files('crop.c', 'editing.c', 'table.c')
sources += files('bodies.c', 'bypass.c', 'inline.c', 'ops.c', 'outputs.c')
sources += files('arguments.c', 'axes.c', 'flags.c', 'layout.c', 'settings.c', 'sizes.c', 'symbols.c', 'values.c')
