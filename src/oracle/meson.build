sources += files('capture.c', 'cgroup.c', 'diagnosis.c', 'finding.c', 'gpus.c', 'job_dir.c', 'machine.c', 'outcome.c',
  'workers.c', 'zygote.c')
