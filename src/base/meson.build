sources += files('arena.c', 'error.c', 'file.c', 'json.c', 'process.c', 'python.c', 'text.c')
