sources += files('compare.c', 'dtype.c', 'floats.c', 'rounding.c', 'stats.c', 'store.c', 'tensor.c')
sources += files('archive.c', 'archive_write.c', 'npy.c', 'pickle.c', 'pt.c', 'pt_write.c', 'saved.c')
