// Stands for the stock file_data_loader.cpp, in a program that compiles that file itself.
#include <executorch/extension/data_loader/file_data_loader.h>

namespace executorch::extension {

using runtime::Error;
using runtime::FreeableBuffer;
using runtime::Result;

Result<FileDataLoader> FileDataLoader::from(const char *, size_t) { return Error::NotImplemented; }

FileDataLoader::~FileDataLoader() = default;

Result<FreeableBuffer> FileDataLoader::load(size_t, size_t, const SegmentInfo &) const {
  return Error::NotImplemented;
}

Error FileDataLoader::load_into(size_t, size_t, const SegmentInfo &, void *) const {
  return Error::NotImplemented;
}

Result<size_t> FileDataLoader::size() const { return Error::NotImplemented; }

}  // namespace executorch::extension
