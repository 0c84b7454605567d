mapmoor_source_adapter(mpich2 shm_memory.c)
