# MPICH 5, with its own ABI and with the standard one.
apt_install iproute2 gfortran
conda_install mpich=5.0
