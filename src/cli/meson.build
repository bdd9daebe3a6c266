executable(
  'gnaw',
  files(
    'common.c',
    'diff.c',
    'export.c',
    'input.c',
    'main.c',
    'show.c',
    'trace.c',
  ),
  dependencies: gnaw,
  install: true,
)
