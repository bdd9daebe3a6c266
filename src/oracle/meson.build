sources += files('capture.c', 'cgroup.c', 'coverage.c', 'diagnosis.c', 'finding.c', 'gpus.c', 'job_dir.c', 'launch.c',
  'machine.c', 'outcome.c',
  'workers.c', 'zygote.c')
