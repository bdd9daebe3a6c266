sources += files('arguments.c', 'axes.c', 'bodies.c', 'bypass.c', 'crop.c', 'editing.c', 'flags.c',
  'inline.c', 'keywords.c', 'layout.c', 'ops.c', 'outputs.c', 'regions.c', 'settings.c', 'sizes.c', 'symbols.c',
  'values.c')
