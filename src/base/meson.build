sources += files('error.c', 'file.c', 'json.c', 'json_parse.c', 'process.c', 'python.c', 'text.c')
