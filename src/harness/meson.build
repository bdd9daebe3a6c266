sources += files('harness.c', 'inputs.c', 'module.c', 'repro.c', 'run.c', 'source.c')
subdir('backends')
