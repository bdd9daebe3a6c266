executable('gnaw', files('check.c', 'common.c', 'diff.c', 'export.c', 'input.c', 'main.c', 'options.c', 'progress.c',
  'reduce.c', 'run.c', 'show.c', 'summary.c', 'trace.c', 'triage.c', 'workaround.c'),
  dependencies: gnaw, install: true, install_dir: python.get_install_dir() / 'gnaw' / 'bin')
