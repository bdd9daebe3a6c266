sources += files('error.c', 'file.c', 'json.c', 'process.c', 'python.c')
