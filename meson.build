project(
  'gnaw',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.1',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release'],
)

add_project_arguments('-D_GNU_SOURCE', '-DGNAW_VERSION="@0@"'.format(meson.project_version()), language: 'c')

cc = meson.get_compiler('c')
libraries = [cc.find_library('m')]
missing = []
foreach name, package : {
  'glib-2.0': 'libglib2.0-dev',
  'jansson': 'libjansson-dev',
  'libzip': 'libzip-dev',
  'libdeflate': 'libdeflate-dev',
  'libxxhash': 'libxxhash-dev',
  'yajl': 'libyajl-dev',
  'sqlite3': 'libsqlite3-dev',
}
  found = dependency(name, required: false, method: 'pkg-config', include_type: 'system')
  if not found.found()
    missing += package
  endif
  libraries += found
endforeach
if missing.length() > 0
  error('gnaw needs libraries that are missing. On Debian or Ubuntu: apt-get install pkg-config', ' '.join(missing))
endif

# xxHash picks the widest vectors at run time only under another name, which not every build of it has.
if cc.has_function('XXH3_128bits_dispatch', dependencies: libraries) and cc.has_header('xxh_x86dispatch.h')
  add_project_arguments('-DGNAW_XXH_DISPATCH', language: 'c')
endif

python = import('python').find_installation(pure: false)

subdir('src')

install_subdir('python/gnaw', install_dir: python.get_install_dir(), exclude_directories: ['__pycache__'],
  install_tag: 'python-runtime')

if get_option('tests')
  subdir('tests/c')
  subdir('tests/fuzz')
endif
