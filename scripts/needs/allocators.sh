apt_install libmimalloc-dev libjemalloc-dev
