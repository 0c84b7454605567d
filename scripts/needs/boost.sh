apt_install libboost-dev
