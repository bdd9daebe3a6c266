sources += files('changes.c', 'draft.c', 'timing.c')
