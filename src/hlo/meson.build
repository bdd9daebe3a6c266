sources += files('builder.c', 'call.c', 'composite.c', 'compute.c', 'iree.c', 'layout.c', 'list.c', 'location.c', 'lower.c',
  'module.c', 'size.c', 'table.c')
subdir('ops')
