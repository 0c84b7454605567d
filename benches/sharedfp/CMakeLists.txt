# suite.py compiles records.c, once with each MPI's own compiler.
