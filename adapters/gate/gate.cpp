// Stands in for each function that the ExecuTorch and MindSpore drop-ins define, and passes its
// calls to the drop-in if the process has the release that it was built for, or else to the host's
// own.
//
// Preloading a drop-in itself would replace the class in every release, whatever its layout. This
// library knows no layouts: each of these functions takes at most five arguments, all whole words.

#include <atomic>
#include <cstdint>

#include "choice.h"

// Any object that is returned through the caller's memory. It is never copied on the way.
struct Object {
  Object(const Object &);
};

namespace {

using Word = std::uintptr_t;

template <typename Result>
Result pass(std::atomic<void *> &known, const char *drop_in, const char *symbol, Word a, Word b,
            Word c, Word d, Word e) {
  if (!known) known = choose(drop_in, symbol);
  return reinterpret_cast<Result (*)(Word, Word, Word, Word, Word)>(known.load())(a, b, c, d, e);
}

}  // namespace

#define GATE(drop_in, Result, symbol)                                 \
  Result gate##symbol(Word, Word, Word, Word, Word) __asm__(#symbol); \
  Result gate##symbol(Word a, Word b, Word c, Word d, Word e) {       \
    static std::atomic<void *> known;                                 \
    return pass<Result>(known, drop_in, #symbol, a, b, c, d, e);      \
  }

// clang-format off
#define LOADER(Result, constness, member) \
  GATE("libmapmoor_executorch", Result, _ZN##constness##10executorch9extension14MmapDataLoader##member)
#define GRAPH(Result, member) \
  GATE("libmapmoor_mindspore", Result, _ZN9mindspore7dataset3gnn17GraphSharedMemory##member)

LOADER(Object, , 4fromEPKcNS1_11MlockConfigE)
LOADER(Word, , D0Ev)
LOADER(Word, , D1Ev)
LOADER(Word, , D2Ev)
LOADER(Object, K, 4loadEmmRKNS_7runtime10DataLoader11SegmentInfoE)
LOADER(Object, K, 4sizeEv)
LOADER(Word, K, 9load_intoEmmRKNS_7runtime10DataLoader11SegmentInfoEPv)

GRAPH(Word, C1ElRKSs)
GRAPH(Word, C2ElRKSs)
GRAPH(Word, C1Eli)
GRAPH(Word, C2Eli)
GRAPH(Word, D1Ev)
GRAPH(Word, D2Ev)
GRAPH(Object, 18CreateSharedMemoryEv)
GRAPH(Object, 15GetSharedMemoryEv)
GRAPH(Object, 18DeleteSharedMemoryEv)
GRAPH(Object, 16SharedMemoryImplERKi)
GRAPH(Object, 10InsertDataEPKhlPl)
GRAPH(Object, 7GetDataEPhlll)
// clang-format on
