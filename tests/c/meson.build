support = static_library('support', 'support.c', 'toy.c', dependencies: gnaw)

foreach name, parts : {
  'causes': [],
  'floats': [],
  'machine': [],
  'graph': [],
  'guest': ['faults.c'],
  'json': [],
  'modules': [],
  'numbers': [],
  'passes': [],
  'search': [],
  'session': ['faults.c'],
  'source': [],
  'stats': [],
  'tensor': [],
  'trace': [],
}
  test(name, executable('test_' + name, 'test_' + name + '.c', parts, link_with: support, dependencies: gnaw),
    protocol: 'tap', timeout: 900, env: {'G_TEST_SRCDIR': meson.current_source_dir(),
      'ASAN_OPTIONS': 'abort_on_error=1:quarantine_size_mb=16:malloc_context_size=10'})
endforeach
