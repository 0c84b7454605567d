# Open MPI 4.1, with the internal headers that the components are checked against.
apt_install openmpi-bin libopenmpi-dev iproute2 gfortran
