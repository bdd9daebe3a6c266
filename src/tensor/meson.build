sources += files('compare.c', 'dtype.c', 'floats.c', 'rounding.c', 'stats.c', 'store.c', 'tensor.c')
sources += files('archive.c', 'archive_write.c', 'npy.c', 'npz.c', 'pickle.c', 'safetensors.c', 'saved.c')
sources += files('pt.c', 'pt_numpy.c', 'pt_torch.c', 'pt_walk.c', 'pt_write.c')
