// What the cache needs to know of the ExecuTorch that is running. Nothing here names a symbol of
// the host's or calls `operator new`, since libmapmoor_executorch.so may do neither.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef MAPMOOR_CACHE_HOST_HPP
#define MAPMOOR_CACHE_HOST_HPP

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include <executorch/extension/flat_tensor/flat_tensor_data_map.h>
#include <executorch/extension/named_data_map/merged_data_map.h>
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/executor/program.h>

#include <mapmoor/executorch.hpp>

#pragma GCC visibility push(hidden)

// The host's own definition of a symbol that the adapter may have replaced, or NULL.
extern "C" void *mapmoor_executorch_host_symbol(const char *name);

namespace mapmoor::detail::et {

namespace runtime = executorch::runtime;
using executorch::extension::FlatTensorDataMap;
using executorch::extension::merged_data_map::MergedDataMap;

constexpr char kBackend[] = "XnnpackBackend";

// MAPMOOR_FIELD(name, Class, member) defines `name(object)`, which reads a private member. An
// explicit instantiation is the one place where C++ lets anybody name one.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define MAPMOOR_FIELD(name, Class, member)                                  \
  const auto &name(const Class &object);                                    \
  template <auto Member>                                                    \
  struct name##_access {                                                    \
    friend const auto &name(const Class &object) { return object.*Member; } \
  };                                                                        \
  template struct name##_access<&Class::member>
// NOLINTEND(bugprone-macro-parentheses)

MAPMOOR_FIELD(loader_of, runtime::Program, loader_);
MAPMOOR_FIELD(head_of, runtime::Program, program_data_);
MAPMOOR_FIELD(data_loader_of, FlatTensorDataMap, loader_);
MAPMOOR_FIELD(data_head_of, FlatTensorDataMap, flat_tensor_data_);
MAPMOOR_FIELD(parts_of, MergedDataMap, named_data_maps_);
MAPMOOR_FIELD(plan_of, runtime::Method, serialization_plan_);

template <typename Function>
Function *host_function(const char *name) {
  return reinterpret_cast<Function *>(mapmoor_executorch_host_symbol(name));
}

// Whether the host is 1.6, as the headers were. A preloaded adapter can meet any release.
inline bool host_has_cache() {
  static const bool has_it = mapmoor_executorch_host_symbol(
      "_ZNK10executorch7runtime7Program25locate_mutable_subsegmentEmmm");
  return has_it;
}

inline const void *virtual_table(const void *object) {
  const void *table = nullptr;
  std::memcpy(static_cast<void *>(&table), object, sizeof table);
  return table;
}

// By the name of its virtual table, since an app may be built without RTTI.
inline bool has_class(const runtime::NamedDataMap *map, std::string_view table) {
  Dl_info found{};
  return dladdr(virtual_table(map), &found) && found.dli_sname && found.dli_sname == table;
}

// The files that a method's weights come from.
class Sources {
 public:
  // False if any weights come from elsewhere, or pass through code that could change them.
  bool find(const runtime::Program &program, const runtime::NamedDataMap *data) {
    return add(loader_of(program), head_of(program)) && (!data || add(data));
  }

  const mapmoor_loader *const *handles() const { return handles_.data(); }
  uint32_t count() const { return count_; }

 private:
  bool add(const runtime::NamedDataMap *map) {
    if (has_class(map, "_ZTVN10executorch9extension17FlatTensorDataMapE")) {
      const auto &file = static_cast<const FlatTensorDataMap &>(*map);
      return add(data_loader_of(file), data_head_of(file));
    }
    if (!has_class(map, "_ZTVN10executorch9extension15merged_data_map13MergedDataMapE")) {
      return false;
    }
    const auto &parts = parts_of(static_cast<const MergedDataMap &>(*map));
    return std::all_of(parts.begin(), parts.end(), [&](auto *part) { return add(part); });
  }

  bool add(const runtime::DataLoader *loader, const FreeableBuffer &head) {
    last_asked = {};
    if (!loader || count_ == kMost || !loader->size().ok()) return false;
    const Asked asked = last_asked;
    if (asked.loader != loader) return false;
    handles_[count_] = asked.fd < 0 ? asked.handle : reopen(asked.fd, head);
    return handles_[count_] && ++count_;
  }

  // For a loader that copies. Its file may have been rewritten since it gave out `head`, which says
  // where the weights lie.
  const mapmoor_loader *reopen(int fd, const FreeableBuffer &head) {
    auto how = options<mapmoor_loader_options>();
    how.prefetch = MAPMOOR_OFF;
    mapmoor_loader *loader = nullptr;
    mapmoor_loader_open_fd(fd, 0, MAPMOOR_LOADER_TO_END, &how, &loader);
    reopened_[count_] = Loader(loader);
    std::array<char, 4096> now;
    for (size_t done = 0; loader && done < head.size(); done += now.size()) {
      const size_t size = std::min(now.size(), head.size() - done);
      if (mapmoor_loader_load_into(loader, done, size, now.data()) != MAPMOOR_OK ||
          std::memcmp(now.data(), static_cast<const char *>(head.data()) + done, size) != 0) {
        return nullptr;
      }
    }
    return loader;
  }

  static constexpr uint32_t kMost = 64;
  std::array<const mapmoor_loader *, kMost> handles_{};
  std::array<Loader, kMost> reopened_;
  uint32_t count_ = 0;
};

// A hash of a loaded program or library: of its build ID, or else of all that is read-only in it.
// The file is no help, since an upgrade may have replaced it.
inline size_t hash_of_build(const dl_phdr_info &object) {
  const auto bytes = [&](const ElfW(Phdr) & part) {
    return std::string_view(reinterpret_cast<const char *>(object.dlpi_addr + part.p_vaddr),
                            part.p_filesz);
  };
  const std::hash<std::string_view> hash;
  // The end of a note's header: NT_GNU_BUILD_ID, and its owner.
  const struct {
    uint32_t type = NT_GNU_BUILD_ID;
    char owner[4] = "GNU";
  } id;
  const std::string_view mark(reinterpret_cast<const char *>(&id), sizeof id);
  const auto *parts = object.dlpi_phdr, *end = parts + object.dlpi_phnum;
  for (const auto *part = parts; part != end; ++part) {
    if (part->p_type == PT_NOTE && bytes(*part).find(mark) != mark.npos) return hash(bytes(*part));
  }
  size_t sum = 0;
  for (const auto *part = parts; part != end; ++part) {
    if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_W)) == PF_R) {
      sum = sum * 31 + hash(bytes(*part));
    }
  }
  return sum;
}

inline auto *backend_finder() {
  static auto *const finder = host_function<decltype(runtime::get_backend_class)>(
      "_ZN10executorch7runtime17get_backend_classEPKc");
  return finder;
}

// XNNPACK's backend, if the program has it.
inline const void *host_backend() { return backend_finder()(kBackend); }

// A hash of the code that packs weights: the runtime, its backend, and XNNPACK if that is apart.
inline size_t host_build() {
  const void *backend = host_backend();
  struct Search {
    std::array<const void *, 3> addresses;
    size_t sum;
  } search{{reinterpret_cast<void *>(backend_finder()), backend ? virtual_table(backend) : nullptr,
            mapmoor_executorch_host_symbol("xnn_initialize")},
           0};
  const auto visit = [](dl_phdr_info *object, size_t, void *context) {
    auto &[addresses, sum] = *static_cast<Search *>(context);
    const auto holds_some = [&, &addresses = addresses](const ElfW(Phdr) & part) {
      return part.p_type == PT_LOAD &&
             std::any_of(addresses.begin(), addresses.end(), [&](auto at) {
               return at && reinterpret_cast<uintptr_t>(at) - object->dlpi_addr - part.p_vaddr <
                                part.p_memsz;
             });
    };
    if (std::any_of(object->dlpi_phdr, object->dlpi_phdr + object->dlpi_phnum, holds_some)) {
      sum += hash_of_build(*object);
    }
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.sum;
}

}  // namespace mapmoor::detail::et

#pragma GCC visibility pop

#endif  // MAPMOOR_CACHE_HOST_HPP
