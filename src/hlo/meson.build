sources += files('builder.c', 'call.c', 'compute.c', 'layout.c', 'list.c', 'location.c', 'lower.c', 'size.c', 'table.c')
subdir('ops')
