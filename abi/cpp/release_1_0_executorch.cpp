// Uses all of release 1.0's <mapmoor/executorch.hpp>. Frozen, like release_1_0.cpp, and only
// compiled.
#include <mapmoor/executorch.hpp>

bool reads(mapmoor::Loader loader, const executorch::runtime::DataLoader::SegmentInfo &info) {
  const mapmoor::ExecuTorchLoader ours(std::move(loader));
  const executorch::runtime::DataLoader &theirs = ours;
  constexpr auto ok = executorch::runtime::Error::Ok;
  char byte = 0;
  return theirs.size().ok() && ours.size().ok() && ours.source_size().ok() &&
         ours.load(0, 1, info).ok() && ours.load_at_offset(0, 1, info).ok() &&
         ours.load_into(0, 1, info, &byte) == ok &&
         ours.load_into_at_offset(0, 1, info, &byte) == ok;
}
