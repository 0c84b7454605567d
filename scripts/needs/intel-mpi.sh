apt_install iproute2 gfortran
venv_install impi-rt impi-devel
