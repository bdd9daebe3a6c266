sources += files('files.c', 'measure.c', 'options.c', 'recorder.c', 'tap.c')
sources += files('diff.c', 'difference.c', 'pairing.c', 'print.c', 'printer.c', 'trace.c')
