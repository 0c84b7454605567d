// The original file is older than load_into, which today's header declares. This lets it link.
#include <executorch/extension/data_loader/mmap_data_loader.h>

executorch::runtime::Error executorch::extension::MmapDataLoader::load_into(size_t, size_t,
                                                                            const SegmentInfo &,
                                                                            void *) const {
  return runtime::Error::NotImplemented;
}
