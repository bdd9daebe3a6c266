sources += files('arithmetic.c', 'attention.c', 'bag.c', 'complex.c', 'control.c', 'convolution.c', 'create.c', 'index.c',
  'linalg.c', 'logic.c', 'math.c', 'matmul.c', 'norm.c', 'number.c', 'pool.c', 'quantised.c', 'random.c', 'reduce.c',
  'resize.c', 'search.c', 'shape.c', 'sort.c')
