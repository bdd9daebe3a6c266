sources += files('case.c', 'folder.c', 'graph.c', 'settings.c', 'value.c')
