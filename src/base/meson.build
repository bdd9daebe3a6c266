sources += files('arena.c', 'error.c', 'file.c', 'json.c', 'process.c', 'process_tree.c', 'python.c', 'text.c')
