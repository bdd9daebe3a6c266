sources += files('repro.c', 'result.c', 'script_aoti.c', 'script_compile.c', 'script_inputs.c', 'script_run.c')
