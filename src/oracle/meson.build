sources += files('capture.c', 'machine.c', 'scene.c', 'verdict.c', 'workers.c', 'zygote.c')
