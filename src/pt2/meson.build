sources += files('examples.c', 'graph.c', 'inputs.c', 'origin.c', 'pt2.c', 'value.c')
