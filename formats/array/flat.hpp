// Arrays that lie in a file as one run of values: raw, .npy, and contiguous HDF5 datasets.
#pragma once

#include <functional>
#include <memory>

#include "base/array.hpp"
#include "base/element.hpp"
#include "formats/io/file.hpp"

namespace cubelet {

struct FlatLayout {
  Element element;
  Dims shape;
  uint64_t offset = 0;
  bool fortran_order = false;

  static auto parts(auto& self) {
    return std::tie(self.element, self.shape, self.offset, self.fortran_order);
  }
  [[nodiscard]] uint64_t size_bytes() const { return product(shape, element.size()); }
};

// Fills all of `bytes`, or throws. Safe from many threads.
using ReadBytes = std::function<void(uint64_t offset, std::span<std::byte> bytes)>;
std::unique_ptr<ArrayReader> flat_reader(ReadBytes read, const FlatLayout& layout);

// The file must outlive these.
std::unique_ptr<ArrayReader> flat_reader(const File& file, const FlatLayout& layout);
// C order only. Claims the disk space at once.
std::unique_ptr<ArrayWriter> flat_writer(File& file, const FlatLayout& layout);

}  // namespace cubelet
