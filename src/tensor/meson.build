sources += files('compare.c', 'dtype.c', 'stats.c', 'store.c', 'tensor.c')
sources += files('archive.c', 'npy.c', 'pickle.c', 'pt.c', 'pt_write.c', 'saved.c')
