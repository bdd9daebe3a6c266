executable(
  'gnaw',
  files(
    'common.c',
    'diff.c',
    'input.c',
    'main.c',
    'show.c',
    'trace.c',
  ),
  dependencies: gnaw,
  install: true,
)
