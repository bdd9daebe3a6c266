"""The warm Python that forks a child for each job; src/oracle/zygote.c is its other end.

A job is a function that takes a Job and returns JSON. It may crash, hang or eat memory.
"""
