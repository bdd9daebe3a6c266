# Without -Dfuzz=true the targets are only compiled, which keeps them in step with the code.
foreach name, mutators : {
  'case': ['mutate_json.c'],
  'npy': [],
  'npz': [],
  'pt': [],
  'pt2': ['mutate_json.c'],
  'safetensors': [],
  'trace': ['mutate_json.c'],
}
  parts = ['fuzz_' + name + '.c', 'fuzz.c'] + mutators
  if get_option('fuzz')
    executable('fuzz_' + name, parts, dependencies: gnaw, link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz_' + name, parts, dependencies: gnaw)
  endif
endforeach
