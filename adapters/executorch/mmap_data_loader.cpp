// ExecuTorch's MmapDataLoader, served by mapmoor.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// The stock header fixes the class's layout and its move constructor, which hands `file_name_` on
// and leaves NULL behind. So that field holds mapmoor's handle, and the others go unused.

// ExecuTorch's libraries must see these definitions, even under -fvisibility=hidden.
#pragma GCC visibility push(default)
#include <executorch/extension/data_loader/mmap_data_loader.h>
#pragma GCC visibility pop

#include <mapmoor/executorch.hpp>

// The linker is asked for this, so that it takes this file from a static library.
extern "C" void mapmoor_executorch_mmap_data_loader() {}

namespace executorch::extension {

namespace et = mapmoor::detail::et;

et::Result<MmapDataLoader> MmapDataLoader::from(const char *file_name, MlockConfig mlock_config) {
  auto options = mapmoor::options<mapmoor_loader_options>();
  options.mode = static_cast<mapmoor_loader_mode>(mlock_config);
  mapmoor_loader *loader = nullptr;
  if (auto status = mapmoor_loader_open(file_name, &options, &loader)) return et::translate(status);
  return MmapDataLoader(-1, 0, et::as_field(loader), 0, mlock_config);
}

MmapDataLoader::~MmapDataLoader() { mapmoor_loader_close(et::from_field(file_name_)); }

et::Result<et::FreeableBuffer> MmapDataLoader::load(size_t offset, size_t size,
                                                    const SegmentInfo &) const {
  return et::load(et::from_field(file_name_), offset, size);
}

et::Error MmapDataLoader::load_into(size_t offset, size_t size, const SegmentInfo &,
                                    void *buffer) const {
  return et::load_into(et::from_field(file_name_), offset, size, buffer);
}

et::Result<size_t> MmapDataLoader::size() const {
  et::last_asked = {this, et::from_field(file_name_), -1};
  return et::size<size_t>(et::from_field(file_name_));
}

}  // namespace executorch::extension
