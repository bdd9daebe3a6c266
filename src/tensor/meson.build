sources += files('compare.c', 'dtype.c', 'store.c', 'tensor.c')
