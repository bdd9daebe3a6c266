sources += files('harness.c', 'inputs.c', 'repro.c', 'run.c', 'source.c')
subdir('backends')
