sources += files('groups.c', 'inputs.c', 'local.c', 'page.c', 'ray.c', 'triage.c')
