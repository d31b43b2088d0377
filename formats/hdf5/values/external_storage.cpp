#include "formats/hdf5/values/external_storage.hpp"

#include <algorithm>
#include <array>
#include <climits>

#include "formats/array/flat.hpp"
#include "formats/io/failure.hpp"
#include "formats/io/file_link.hpp"

namespace cubelet::h5 {
namespace {

// A run of the dataset's bytes.
struct Segment {
  std::string path;
  uint64_t offset = 0;  // in that file
  uint64_t first = 0;   // in the dataset
  uint64_t end = 0;
};

std::vector<Segment> segments_of(const SourceFile& source, const Dataset& dataset,
                                 uint64_t size_bytes) {
  constexpr const char* kListFiles = "list its external files";
  const auto count =
      static_cast<unsigned>(check(H5Pget_external_count(dataset.creation), kListFiles));
  std::vector<Segment> segments;
  uint64_t end = 0;
  for (unsigned i = 0; i < count && end < size_bytes; ++i) {
    std::array<char, PATH_MAX + 1> name{};
    off_t offset = 0;
    hsize_t size = 0;
    check(H5Pget_external(dataset.creation, i, PATH_MAX, name.data(), &offset, &size), kListFiles);
    const auto paths =
        FileLink{FileLink::Kind::kRawValues, name.data()}.targets_from(source.path());
    const uint64_t first = end;
    end += std::min<uint64_t>(size, size_bytes - first);
    segments.push_back(
        {paths.empty() ? name.data() : paths[0], static_cast<uint64_t>(offset), first, end});
  }
  if (end < size_bytes) throw Failure("its shape is damaged: it has more values than are stored");
  return segments;
}

// As in libhdf5, what lies past the file's end was never written, and reads as zeros. A dataset can
// have more files than a process may keep open.
void read_segment(const Segment& segment, uint64_t place, std::span<std::byte> bytes) {
  within(segment.path, [&] {
    const File file(segment.path);
    const uint64_t length = file.size() - std::min(file.size(), segment.offset);
    const uint64_t skipped = place - segment.first;
    const size_t present = std::min<uint64_t>(bytes.size(), length - std::min(length, skipped));
    file.read(segment.offset + skipped, bytes.first(present));
    std::ranges::fill(bytes.subspan(present), std::byte{});
  });
}

}  // namespace

std::unique_ptr<ArrayReader> external_reader(const SourceFile& source, const Dataset& dataset) {
  const FlatLayout layout{*dataset.element, dataset.shape};
  const auto read = [segments = segments_of(source, dataset, layout.size_bytes())](
                        uint64_t place, std::span<std::byte> bytes) {
    for (auto segment = std::ranges::upper_bound(segments, place, {}, &Segment::end);
         !bytes.empty(); ++segment) {
      const size_t size = std::min<uint64_t>(bytes.size(), segment->end - place);
      read_segment(*segment, place, bytes.first(size));
      place += size;
      bytes = bytes.subspan(size);
    }
  };
  return flat_reader(read, layout);
}

}  // namespace cubelet::h5
