pip_install --only-binary :all: mpi4py==4.1.0
