"""Running a case eagerly and compiled, and having libgnaw compare what the two runs show."""
