sources += files('arg.c', 'arg_json.c', 'arg_parse.c', 'case.c', 'case_json.c', 'cut.c', 'devices.c',
  'draft.c', 'folder.c', 'graph.c', 'origin.c', 'recording.c', 'settings.c', 'switches.c', 'symbols.c',
  'value.c')
