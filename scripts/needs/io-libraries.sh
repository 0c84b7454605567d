# Parallel HDF5 and PnetCDF for Open MPI 4.1, and the tools that compare their files.
apt_install libhdf5-openmpi-dev hdf5-tools libpnetcdf-dev pnetcdf-bin pkg-config
