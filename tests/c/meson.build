support = static_library('support', 'support.c', dependencies: gnaw)

foreach name : [
  'floats',
  'graph',
  'json',
  'stats',
  'tensor',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', link_with: support, dependencies: gnaw),
    protocol: 'tap', timeout: 300)
endforeach
