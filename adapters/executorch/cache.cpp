// Connects XNNPACK's file of packed weights to mapmoor's cache.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// The backend takes that file's path as an option of each load, so this stands in front of
// `Program::load_method`, and gives it the path of the entry's descriptor. The backend fills a
// draft as it would any file. It would also write to an entry that was found, but only under an
// exclusive lock, which the entry's shared one denies it.
//
// The definitions are weak. Where ExecuTorch is linked statically its own win, and there is no
// cache.

// The linker is asked for this, so that it takes this file from a static library.
extern "C" void mapmoor_executorch_cache() {}

// ExecuTorch's headers do not tell their release. This one came with 1.6.
#if defined(__linux__) && defined(__LP64__) && !defined(USE_ATEN_LIB) && \
    !defined(MAPMOOR_NO_CACHE) && __has_include(<executorch/extension/module/ptn_module.h>)

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include <executorch/runtime/backend/backend_options_map.h>

#include "cache_descriptors.hpp"
#include "cache_host.hpp"

#define EXPORTED __attribute__((weak, visibility("default")))

// Under `mapmoor run`, and otherwise NULL.
extern "C" {
EXPORTED void *mapmoor_run_original(const char *name);
EXPORTED void mapmoor_run_report(const char *part, const char *fact, const char *remedy,
                                 bool is_provisional);
}

// libmapmoor_executorch.so has one that also finds a host which was loaded privately.
extern "C" __attribute__((weak)) void *mapmoor_executorch_host_symbol(const char *name) {
  void *found = mapmoor_run_original ? mapmoor_run_original(name) : nullptr;
  if (!found) found = dlsym(RTLD_NEXT, name);
  return found ? found : dlsym(RTLD_DEFAULT, name);
}

namespace mapmoor::detail::et {

// The start of XNNPACK's `xnn_weights_cache_look_up_key`, which its caller has on the stack.
struct WeightsKey {
  uint32_t seed;
  const void *kernel, *bias;
};

#define WEIGHTS_CACHE "_ZN10executorch8backends7xnnpack8delegate15XNNWeightsCache"
#define LOOK_UP WEIGHTS_CACHE "7look_upEPS3_PK29xnn_weights_cache_look_up_key"
#define INSERT WEIGHTS_CACHE "17look_up_or_insertEPS3_PK29xnn_weights_cache_look_up_keyPvm"
EXPORTED size_t look_up(void *, WeightsKey *) __asm__(LOOK_UP);
EXPORTED size_t insert(void *, WeightsKey *, void *, size_t) __asm__(INSERT);

namespace {

// The backend knows packed weights by the hash of their bytes, and by a seed that says little. Two
// operators with equal bytes, but other scales or another shape, would share them and give wrong
// outputs. So each operator's place in the load, which is the same every time, goes into its seed.
class Operators {
 public:
  // Part of an entry's recipe. Raise it when the numbering changes.
  static constexpr int kScheme = 1;

  template <typename Call>
  size_t numbered(WeightsKey &key, bool is_insert, Call call) {
    // An insert looks up first.
    if (is_in_call_) return call();
    // And it usually follows a look-up by the same operator.
    if (!is_insert || key.kernel != looked_up_) ++count_;
    looked_up_ = is_insert ? nullptr : key.kernel;
    const uint32_t seed = key.seed;
    key.seed += count_ * 0x9e3779b1;  // Far from the small numbers by which seeds differ.
    is_in_call_ = true;
    const size_t offset = call();
    is_in_call_ = false;
    has_found_some_ |= !is_insert && offset != SIZE_MAX;
    key.seed = seed;
    return offset;
  }

  bool has_found_some() const { return has_found_some_; }

  // Whether the backend's calls come here, as a weights cache that it makes for a trial shows. They
  // do not if it hides its functions, or binds them to itself.
  static bool are_seen() {
    auto *make = host_function<void(void *)>(WEIGHTS_CACHE "C1Ev");
    auto *end = host_function<void(void *)>(WEIGHTS_CACHE "D1Ev");
    if (!make || !end) return false;
    alignas(64) std::array<void *, 512> trial{};  // Six times its size.
    const auto has = [&](auto *ours) {
      return std::count(trial.begin(), trial.end(), reinterpret_cast<void *>(ours)) > 0;
    };
    make(trial.data());
    const bool has_both = has(look_up) && has(insert);
    end(trial.data());
    return has_both;
  }

 private:
  uint32_t count_ = 0;
  const void *looked_up_ = nullptr;
  bool is_in_call_ = false, has_found_some_ = false;
};

using runtime::BackendOption;
using runtime::LoadBackendOptionsMap;
using runtime::Method;
using runtime::Span;

constexpr char kEnabledOption[] = "weight_cache_enabled", kPathOption[] = "packed_cache_path";

void report(const char *fact, const char *remedy = nullptr) {
  if (mapmoor_run_report) mapmoor_run_report("ExecuTorch cache", fact, remedy, false);
}

void report_error() { report(mapmoor_last_error(), "none is needed, but starts are slower"); }

template <typename Options>
bool speaks_of_caching(const Options &options) {
  return std::any_of(options.begin(), options.end(), [](const BackendOption &option) {
    return !std::strcmp(option.key, kEnabledOption) || !std::strcmp(option.key, kPathOption);
  });
}

std::atomic<bool> app_has_set_caching{false};

// The entries of methods that are loaded and have not yet run. It has no lock, which a fork could
// catch held.
class Starts {
 public:
  void add(const Method &method, mapmoor_cache_entry *entry) {
    Slot *slot = claim(nullptr);
    if (!slot) return mapmoor_cache_close(entry);
    slot->entry = entry;
    slot->process = getpid();
    slot->plan = plan_of(method);
    ++count_;
  }

  void end(const Method &method, bool has_run) {
    Slot *slot = count_ > 0 && plan_of(method) ? claim(plan_of(method)) : nullptr;
    if (!slot) return;
    // A forked child may have closed the entry's descriptor, and opened something else.
    if (slot->process == getpid()) {
      if (has_run) mapmoor_cache_save_reads(slot->entry);
      mapmoor_cache_close(slot->entry);
    }
    slot->plan = nullptr;
    --count_;
  }

 private:
  struct Slot {
    // NULL if the slot is free, and the slot's own address while a thread has claimed it.
    std::atomic<const void *> plan{nullptr};
    mapmoor_cache_entry *entry = nullptr;
    pid_t process = 0;
  };

  Slot *claim(const void *plan) {
    for (Slot &slot : slots_) {
      const void *expected = plan;
      if (slot.plan == plan && slot.plan.compare_exchange_strong(expected, &slot)) return &slot;
    }
    return nullptr;
  }

  std::array<Slot, 32> slots_{};
  std::atomic<int> count_{0};
} starts;

// One call of `load_method`, with the cache or without.
class Load {
 public:
  Load(const runtime::Program &program, const char *method, const runtime::NamedDataMap *data,
       const LoadBackendOptionsMap *options)
      : options_(options) {
    if (!method || !is_on()) return;
    if (!host_has_cache()) {
      report("this ExecuTorch cannot keep packed weights safely", "use ExecuTorch 1.6");
    } else if (app_has_set_caching ||
               (options && speaks_of_caching(options->get_options(kBackend)))) {
      report("the program has its own options for XNNPACK's weight cache", "none is needed");
    } else if (a_standard_stream_is_closed()) {
      report("a standard stream is closed, and XNNPACK's file would take its place",
             "redirect it to /dev/null instead");
    } else if (host_backend() && !Operators::are_seen()) {
      report("XNNPACK's backend cannot be made to tell equal weights apart",
             "use a shared library of it that exports its functions, as the wheel's does");
    } else if (open(program, method, data)) {
      offer_file();
    }
  }

  Load(const Load &) = delete;
  Load &operator=(const Load &) = delete;

  ~Load() {
    current = outer_;
    mapmoor_cache_close(entry_);
  }

  const LoadBackendOptionsMap *options() const { return options_; }

  // The app did not ask for the backend's file, and is not told about it. True for such a message.
  static bool swallow(const char *source_file, et_pal_log_level_t level, const char *message) {
    if (!has_served || !source_file || !std::strstr(source_file, "XNNWeightsCache")) return false;
    // It frees by name, and so finds nothing for the second of two operators with equal weights.
    if (!current) return std::strstr(message, "delete_packed_data");
    const bool is_refusal = std::strstr(message, "(errno=");
    current->was_refused_ |= is_refusal;
    return is_refusal || level == et_pal_log_level_t::kInfo;
  }

  template <typename Call>
  static size_t numbered(WeightsKey &key, bool is_insert, Call call) {
    return current ? current->operators_.numbered(key, is_insert, call) : call();
  }

  void succeed(const Method &method) {
    if (!entry_) return;
    if (!found_) close_copies_on_exec(fd_);
    if (found_ && size() == 0) {
      report("what a start reads is in the cache");
    } else if (found_ && operators_.has_found_some()) {
      report("packed weights came from the cache");
    } else if (found_) {
      report("XNNPACK took nothing from the entry",
             "none, if all its operators have equal weights");
    } else if (was_refused_) {
      return report("XNNPACK could not write its packed weights", "raise ulimit -n and ulimit -v");
    } else if (mapmoor_cache_publish(entry_) != MAPMOOR_OK) {
      return report_error();
    } else {
      report("this start fills the cache, for the next one");
    }
    starts.add(method, std::exchange(entry_, nullptr));
  }

 private:
  static bool is_on() {
    uint32_t is_wanted = 0;
    if (mapmoor_cache_is_wanted(&is_wanted) != MAPMOOR_OK) report_error();
    return is_wanted;
  }

  off_t size() const { return lseek(fd_, 0, SEEK_END); }

  bool open(const runtime::Program &program, const char *method,
            const runtime::NamedDataMap *data) {
    // A program with no segments has no weights that XNNPACK could keep.
    if (!loader_of(program)) return false;
    Sources sources;
    std::array<char, 1024> recipe;
    const int length =
        std::snprintf(recipe.data(), recipe.size(), "%s, packed by ExecuTorch build %016zx.%d",
                      method, host_build(), Operators::kScheme);
    if (static_cast<size_t>(length) >= recipe.size() || !sources.find(program, data)) {
      report("the files of a model are unknown, or have changed since it was opened",
             "load it and its .ptd files by path");
      return false;
    }
    if (mapmoor_cache_open(sources.handles(), sources.count(), recipe.data(), nullptr, &entry_) ||
        mapmoor_cache_file(entry_, &fd_, &found_)) {
      report_error();
    }
    return entry_;
  }

  // The backend shares its weights, and a lock on running them, between loads that spell the path
  // alike, and a descriptor's number comes round again. So each load spells its own serial number.
  std::array<char, runtime::kMaxOptionValueLength> unique_path() const {
    static std::atomic<uint64_t> loads{0};
    std::array<char, runtime::kMaxOptionValueLength> path{};
    char *end = path.data();
    for (uint64_t serial = ++loads; serial; serial /= 2)
      end = stpcpy(end, serial % 2 ? "/." : "//");
    std::snprintf(end, 64, "/proc/thread-self/fd/%d", fd_);
    return path;
  }

  void offer_file() {
    if (found_ && size() == 0) return;
    const auto theirs = options_ ? options_->get_options(kBackend) : Span<const BackendOption>();
    if (options_) all_ = *options_;
    const size_t count = theirs.size() + 2;
    if (count > ours_.size() || all_.set_options(kBackend, {ours_.data(), count}) != Error::Ok) {
      report("the program has too many backend options", "pass fewer");
      return mapmoor_cache_close(std::exchange(entry_, nullptr));
    }
    std::strcpy(ours_[0].key, kEnabledOption);
    ours_[0].value = true;
    std::strcpy(ours_[1].key, kPathOption);
    ours_[1].value = unique_path();
    std::copy(theirs.begin(), theirs.end(), ours_.begin() + 2);
    options_ = &all_;
    current = this;
    has_served = true;
  }

  static inline thread_local Load *current = nullptr;
  static inline std::atomic<bool> has_served{false};
  Load *const outer_ = std::exchange(current, nullptr);  // A delegate may load another method.
  Operators operators_;
  const LoadBackendOptionsMap *options_;
  LoadBackendOptionsMap all_;
  std::array<BackendOption, 16> ours_;
  mapmoor_cache_entry *entry_ = nullptr;
  int32_t fd_ = -1;
  uint32_t found_ = 0;
  bool was_refused_ = false;
};

}  // namespace

// Each of these takes the place of the host's function of that name, with `this` as an argument.
#define LOAD_METHOD                                                             \
  "_ZNK10executorch7runtime7Program11load_methodEPKcPNS0_13MemoryManagerEPNS0_" \
  "11EventTracerEPKNS0_"                                                        \
  "12NamedDataMapEPKNS0_21LoadBackendOptionsMapENS0_4SpanIKNS0_6KernelEEE"
#define EXECUTE "_ZN10executorch7runtime6Method7executeEv"
#define DESTROY "_ZN10executorch7runtime6MethodD1Ev"
#define SET_OPTION "_ZN10executorch7runtime10set_optionEPKcNS0_4SpanINS0_13BackendOptionEEE"
#define EMIT_LOG "_ZN10executorch7runtime20pal_emit_log_messageEm18et_pal_log_level_tPKcS3_mS3_m"

EXPORTED Result<Method> load_method(const runtime::Program *, const char *,
                                    runtime::MemoryManager *, runtime::EventTracer *,
                                    const runtime::NamedDataMap *, const LoadBackendOptionsMap *,
                                    Span<const runtime::Kernel>) __asm__(LOAD_METHOD);
EXPORTED Error execute(Method *) __asm__(EXECUTE);
EXPORTED void destroy(Method *) __asm__(DESTROY);
EXPORTED Error set_option(const char *, Span<BackendOption>) __asm__(SET_OPTION);
EXPORTED void emit_log(et_timestamp_t, et_pal_log_level_t, const char *, const char *, size_t,
                       const char *, size_t) __asm__(EMIT_LOG);

Result<Method> load_method(const runtime::Program *program, const char *name,
                           runtime::MemoryManager *memory, runtime::EventTracer *tracer,
                           const runtime::NamedDataMap *data, const LoadBackendOptionsMap *options,
                           Span<const runtime::Kernel> kernels) {
  static auto *const host = host_function<decltype(load_method)>(LOAD_METHOD);
  Load load(*program, name, data, options);
  Result<Method> method = host(program, name, memory, tracer, data, load.options(), kernels);
  if (method.ok()) load.succeed(*method);
  return method;
}

size_t look_up(void *cache, WeightsKey *key) {
  static auto *const host = host_function<decltype(look_up)>(LOOK_UP);
  return Load::numbered(*key, false, [&] { return host(cache, key); });
}

size_t insert(void *cache, WeightsKey *key, void *packed, size_t size) {
  static auto *const host = host_function<decltype(insert)>(INSERT);
  return Load::numbered(*key, true, [&] { return host(cache, key, packed, size); });
}

// A start ends with the first output.
Error execute(Method *method) {
  static auto *const host = host_function<decltype(execute)>(EXECUTE);
  const Error error = host(method);
  if (error == Error::Ok) starts.end(*method, true);
  return error;
}

void destroy(Method *method) {
  static auto *const host = host_function<decltype(destroy)>(DESTROY);
  starts.end(*method, false);
  host(method);
}

// Asking the backend would not tell an app's choice from the default.
Error set_option(const char *backend, Span<BackendOption> options) {
  static auto *const host = host_function<decltype(set_option)>(SET_OPTION);
  if (backend && !std::strcmp(backend, kBackend) && speaks_of_caching(options)) {
    app_has_set_caching = true;
  }
  return host(backend, options);
}

void emit_log(et_timestamp_t time, et_pal_log_level_t level, const char *file, const char *function,
              size_t line, const char *message, size_t length) {
  static auto *const host = host_function<decltype(emit_log)>(EMIT_LOG);
  if (!Load::swallow(file, level, message))
    host(time, level, file, function, line, message, length);
}

}  // namespace mapmoor::detail::et

#endif
