sources = []
subdir('base')
subdir('tensor')
subdir('graph')
subdir('trace')
subdir('hlo')
subdir('oracle')
subdir('reduce')
subdir('report')
subdir('session')

headers = include_directories('.')
core = static_library('gnaw-core', sources, dependencies: libraries, include_directories: headers, pic: true)
gnaw = declare_dependency(link_with: core, dependencies: libraries, include_directories: headers)

# The Python module loads the shared library. The command holds the same code, so it runs from anywhere.
shared_library('gnaw', link_whole: core, dependencies: libraries, install: true,
  install_dir: python.get_install_dir() / 'gnaw')

subdir('cli')
