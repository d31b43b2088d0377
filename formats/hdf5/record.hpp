// The attribute that says how a dataset was compressed, and how it was stored before.
#pragma once

#include "formats/container.hpp"
#include "formats/hdf5/library/dataset.hpp"

namespace cubelet::h5 {

inline bool is_record_name(const std::string& name) { return name == kRecordName; }

struct DatasetRecord : Record {
  DatasetStorage storage{};
  uint64_t stored_bytes = 0;  // before, if it had filters
  bool is_portable = false;
};

// Where another program has written through the filter, its settings stand in for the attribute.
// Nothing if the dataset has neither.
std::optional<DatasetRecord> read_record(hid_t dataset);

// The first call leaves room for the results, so that a later one moves nothing in the file.
void write_record(hid_t dataset, const DatasetRecord& record);

// What an uncompressed dataset has lost on earlier trips, as far as its attributes can be read.
std::optional<Loss> read_loss(const Dataset& dataset);
// Replaces any that it had, or removes it. The checksum follows once the values are written, and
// moves nothing in the file.
void write_loss(hid_t dataset, const std::optional<Loss>& loss);
void write_loss_checksum(hid_t dataset, Loss loss, uint64_t checksum);

}  // namespace cubelet::h5
