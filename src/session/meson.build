sources += files('ahead.c', 'blame.c', 'confirm.c', 'coverage.c', 'fingerprint.c', 'finish.c', 'gpu.c', 'keep_going.c', 'lock.c', 'others.c',
  'output.c', 'program.c', 'saving.c', 'session.c', 'setup.c', 'user_op.c')
sources += files('export_folder.c', 'fix.c', 'known.c', 'ledger.c', 'staging.c')
