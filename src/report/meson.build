sources += files('repro.c', 'result.c', 'script_aoti.c', 'script_compile.c', 'script_inputs.c', 'script_run.c')
sources += files('anonymise.c', 'elements.c', 'issue.c', 'page.c', 'page_drawing.c', 'page_history.c')
sources += files('platform.c', 'report.c', 'script_xla.c')
