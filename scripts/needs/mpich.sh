apt_install mpich libmpich-dev iproute2
