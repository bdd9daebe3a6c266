sources += files('files.c', 'measure.c', 'options.c', 'recorder.c', 'stream.c', 'tap.c')
sources += files('diff.c', 'diff_files.c', 'difference.c', 'pairing.c', 'print.c', 'printer.c', 'trace.c')
