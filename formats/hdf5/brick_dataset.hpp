// A new dataset, as the job that compresses it sees it.
#pragma once

#include "formats/hdf5/record.hpp"
#include "formats/hdf5/target_file.hpp"
#include "formats/hdf5/values/brick_storage.hpp"

namespace cubelet::h5 {

inline DatasetStorage storage_for(const Compressing& job, const BrickChunk& chunk,
                                  Element element) {
  return job.is_portable ? deflated_storage(chunk.lengths, element) : brick_storage(chunk, element);
}

class BrickDataset final : public BrickStore {
 public:
  // `record` says how the original was stored.
  BrickDataset(TargetFile& target, Dataset bricks, DatasetRecord record)
      : target_(target),
        bricks_(std::move(bricks)),
        record_(std::move(record)),
        bricks_before_(target.brick_count()) {}

  void begin(const Record& expected) override {
    TargetFile::drop_chunks(bricks_);
    forget_bricks();
    // Written ahead of the bricks, so that it survives a cut among them.
    write(expected);
  }
  void put(const Dims& corner, ByteSpan brick) override {
    target_.put_chunk(bricks_, corner, brick);
  }
  void expect(uint64_t size_bytes) override { target_.expect_chunks(size_bytes); }
  uint64_t finish(const Record& record) override {
    write(record);
    return bricks_.stored_bytes();
  }

  void forget_bricks() { target_.keep_bricks(bricks_before_); }
  Handle& id() { return bricks_.id; }

 private:
  void write(const Record& record) {
    static_cast<Record&>(record_) = record;
    record_.is_portable = !bricks_.compressed();
    write_record(bricks_.id, record_);
  }

  TargetFile& target_;
  Dataset bricks_;
  DatasetRecord record_;
  size_t bricks_before_;
};

}  // namespace cubelet::h5
