sources += files('anonymise.c', 'call.c', 'elements.c', 'issue.c', 'page.c', 'page_drawing.c', 'page_history.c',
  'platform.c', 'report.c', 'result.c', 'secrets.c')
