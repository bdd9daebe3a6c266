executable(
  'gnaw',
  files(
    'common.c',
    'input.c',
    'main.c',
    'show.c',
  ),
  dependencies: gnaw,
  install: true,
)
