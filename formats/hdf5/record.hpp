// The attribute that says how a dataset was compressed, and how it was stored before.
#pragma once

#include "formats/array/bound.hpp"
#include "formats/hdf5/dataset.hpp"

namespace cubelet::formats::h5 {

inline constexpr const char* kRecordName = "cubelet_record";
// On a restored dataset that is not what it was.
inline constexpr const char* kLossName = "cubelet_loss";

inline bool is_record_name(const std::string& name) { return name == kRecordName; }

struct Record {
  Guarantee guarantee;
  std::vector<uint64_t> fills;
  Storage storage;
  bool had_holes = false;  // some chunks had never been written
  std::optional<ValueRange> valid{};
  uint64_t stored_bytes = 0;  // before, if it had filters
};

// Where another program has written through the filter, its settings stand in for the attribute.
// Nothing if the dataset has neither.
std::optional<Record> read_record(hid_t dataset);

// The first call leaves room for the results, so that a later one moves nothing in the file.
void write_record(hid_t dataset, const Record& record);

// What an uncompressed dataset has lost on earlier trips, as far as its attributes can be read.
std::optional<Loss> read_loss(const Dataset& dataset);
// Replaces any that it had, or removes it.
void write_loss(hid_t dataset, const std::optional<Loss>& loss);

}  // namespace cubelet::formats::h5
