sources += files('harness.c', 'inputs.c', 'repro.c', 'run.c')
subdir('backends')
