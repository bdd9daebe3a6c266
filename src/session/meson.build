sources += files('blame.c', 'confirm.c', 'fingerprint.c', 'finish.c', 'gpu.c', 'lock.c', 'others.c',
  'output.c', 'program.c', 'saving.c', 'session.c', 'setup.c')
