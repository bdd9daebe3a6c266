sources += files('arithmetic.c', 'bag.c', 'complex.c', 'control.c', 'convolution.c', 'create.c', 'index.c', 'logic.c', 'math.c')
sources += files('matmul.c', 'norm.c', 'number.c', 'pool.c', 'reduce.c', 'shape.c', 'sort.c')
