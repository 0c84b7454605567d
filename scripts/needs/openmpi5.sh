apt_install iproute2
conda_install openmpi=5.0
