sources += files('capture.c', 'cgroup.c', 'gpus.c', 'machine.c', 'outcome.c', 'scene.c', 'verdict.c', 'workers.c', 'zygote.c')
