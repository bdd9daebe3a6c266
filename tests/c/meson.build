support = static_library('support', 'support.c', 'toy.c', dependencies: gnaw)

foreach name, parts : {
  'floats': [],
  'graph': [],
  'json': [],
  'search': [],
  'session': ['faults.c'],
  'stats': [],
  'tensor': [],
  'trace': [],
}
  test(name, executable('test_' + name, 'test_' + name + '.c', parts, link_with: support, dependencies: gnaw),
    protocol: 'tap', timeout: 300)
endforeach
