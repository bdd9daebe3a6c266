sources = []
foreach folder : ['base', 'tensor', 'graph', 'print', 'pt2', 'trace', 'hlo', 'search', 'harness', 'oracle', 'reduce',
  'source', 'fix', 'report', 'session', 'triage', 'api']
  subdir(folder)
endforeach

headers = include_directories('.')
core = static_library('gnaw-core', sources, dependencies: libraries, include_directories: headers, pic: true)
gnaw = declare_dependency(link_with: core, dependencies: libraries, include_directories: headers)

# Python loads the shared library, which exports only what gnaw.h declares. The command holds the same code, so
# it runs from anywhere.
exports = custom_target(input: 'gnaw.h', output: 'exports.map', capture: true, command: ['sh', '-c',
  'echo "{ global:"; grep -o "gnaw_[a-z0-9_]*(" "$0" | tr "(" ";"; echo "local: *; };"', '@INPUT@'])
shared_library('gnaw', link_whole: core, dependencies: libraries, link_depends: exports,
  link_args: '-Wl,--version-script=' + exports.full_path(), install: true,
  install_dir: python.get_install_dir() / 'gnaw')
install_data('gnaw.h', install_dir: python.get_install_dir() / 'gnaw' / 'native', install_tag: 'python-runtime')
# Tests and benchmarks that call what is hidden load this one from the build folder.
shared_library('gnaw-internal', link_whole: core, dependencies: libraries)

subdir('cli')
