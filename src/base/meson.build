sources += files('arena.c', 'error.c', 'file.c', 'interrupt.c', 'json.c', 'process.c', 'process_tree.c', 'python.c',
  'text.c')
