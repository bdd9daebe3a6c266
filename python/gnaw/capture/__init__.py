"""Watches the graphs of the user's program from inside it; src/oracle/capture.c is its other end."""
