// Data that was derived from files, kept from one run to the next.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_CACHE_HPP
#define MAPMOOR_CACHE_HPP

#include <vector>

#include "loader.hpp"

namespace mapmoor {

// The data that one recipe makes of some files. One thread at a time may use it.
class CacheEntry : public Owner<mapmoor_cache_entry, mapmoor_cache_close> {
 public:
  using Sources = std::vector<const mapmoor_loader *>;
  using Owner::Owner;

  // The entry's own descriptor: of its data if that was found, or else of an empty draft.
  struct File {
    int fd;
    bool found;
  };

  static Result<bool> is_wanted() { return detail::call<bool, uint32_t>(mapmoor_cache_is_wanted); }

  // In the user's cache.
  static Result<CacheEntry> open(const Sources &sources, const detail::Text &recipe) {
    return open_in(nullptr, sources, recipe);
  }

  static Result<CacheEntry> open(const Sources &sources, const detail::Text &recipe,
                                 const detail::Text &folder) {
    if (Status status = folder.check("folder"); !status) return status;
    return open_in(folder.c_str(), sources, recipe);
  }

  Result<File> file() const {
    int32_t fd = -1;
    uint32_t found = 0;
    Status status = mapmoor_cache_file(handle(), &fd, &found);
    return {std::move(status), File{fd, found != 0}};
  }

  Status publish() { return mapmoor_cache_publish(handle()); }
  Status save_reads() { return mapmoor_cache_save_reads(handle()); }

 private:
  static Result<CacheEntry> open_in(const char *folder, const Sources &sources,
                                    const detail::Text &recipe) {
    if (Status status = recipe.check("recipe"); !status) return status;
    return detail::call<CacheEntry, mapmoor_cache_entry *>(mapmoor_cache_open, sources.data(),
                                                           static_cast<uint32_t>(sources.size()),
                                                           recipe.c_str(), folder);
  }
};

}  // namespace mapmoor

#endif  // MAPMOOR_CACHE_HPP
