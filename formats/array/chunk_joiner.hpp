// Gives a writer whole chunks only, though slabs cut through them.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "base/array.hpp"
#include "base/bytes.hpp"
#include "base/element.hpp"
#include "formats/io/file.hpp"

namespace cubelet {

// The parts of a chunk wait for the rest in memory, or else in a scratch file.
class ChunkJoiner final : public ArrayWriter {
 public:
  struct Room {
    uint64_t memory_bytes;
    std::string folder;
  };

  ChunkJoiner(ArrayWriter& writer, Element element, const Dims& shape, uint64_t blank_bits,
              Room room);

  [[nodiscard]] Dims chunk() const override { return writer_.chunk(); }
  void write(const Slab& slab, const Strided& values) override;
  // Writes the chunks that still lack parts, with blanks for those.
  void finish();

 private:
  struct Part {
    Slab slab;
    Bytes values;  // empty if they are in the file
    uint64_t offset = 0;
  };
  struct Waiting {
    Slab cell;
    std::vector<Part> parts{};
    uint64_t value_count = 0;
    // Of the file. It has room for the whole chunk.
    std::optional<uint64_t> slot{};
    uint64_t filed_bytes = 0;
  };

  void keep(const Slab& cell, const Slab& part, const Strided& values);
  std::optional<uint64_t> file_place(Waiting& chunk, uint64_t size_bytes);
  void join(Waiting chunk);

  ArrayWriter& writer_;
  Element element_;
  Slab whole_;
  uint64_t blank_bits_;
  Room room_;
  std::mutex mutex_;
  std::map<Dims, Waiting> waiting_;  // by their corners
  uint64_t held_bytes_ = 0;
  std::optional<File> file_;
  uint64_t slot_count_ = 0;
  std::vector<uint64_t> free_slots_;
};

}  // namespace cubelet
