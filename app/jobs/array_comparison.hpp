// Feeds two whole arrays to a Difference, on several threads.
#pragma once

#include <map>
#include <mutex>

#include "app/jobs/array_difference.hpp"
#include "base/array.hpp"
#include "base/observer.hpp"

namespace cubelet::app {

// Takes one array's values as a decoder hands them out, and reads the original's beside them.
class ComparingWriter final : public ArrayWriter {
 public:
  // `total` is empty. It and `original` must outlive this. Each index along `level_axis` is
  // also measured apart.
  ComparingWriter(ArrayReader& original, Element element, Difference& total,
                  std::optional<size_t> level_axis = {})
      : original_(original),
        value_size_(element.size()),
        empty_(total),
        total_(total),
        level_axis_(level_axis) {}

  [[nodiscard]] Dims chunk() const override { return original_.grain(); }
  void write(const Slab& slab, const Strided& values) override;
  [[nodiscard]] const std::map<uint64_t, Difference>& levels() const { return levels_; }

 private:
  ArrayReader& original_;
  size_t value_size_;
  Difference empty_;
  Difference& total_;
  std::optional<size_t> level_axis_;
  std::map<uint64_t, Difference> levels_;
  std::mutex mutex_;
};

// For any two readers. The threads hold about `memory_bytes` between them.
void compare_arrays(ArrayReader& other, ComparingWriter& original,
                    const std::function<bool(const Slab&)>& holds_data, Element element,
                    const Dims& shape, int threads, uint64_t memory_bytes,
                    const Progress& progress);

}  // namespace cubelet::app
