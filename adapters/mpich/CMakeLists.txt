mapmoor_source_adapter(mpich mpl_shm.c)
