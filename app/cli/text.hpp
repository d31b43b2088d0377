// The words and fields that reports share.
#pragma once

#include "app/commands/batch.hpp"
#include "app/jobs/outcome.hpp"
#include "formats/io/words.hpp"

namespace cubelet::app {

std::string size_change(uint64_t from_bytes, uint64_t to_bytes);
std::string guarantee_text(const Guarantee& guarantee);

// "/name  float32 4x5x6", and the same as JSON fields.
std::string dataset_text(const DatasetOutcome& dataset);
Json dataset_json(const DatasetOutcome& dataset);

// "cpu" if nothing went through the codec.
std::string device_text(const FileOutcome& outcome);

// Adds an error for each bad brick.
void report_damage(const DatasetOutcome& dataset, FileResult& result);

// Adds the device, a line or an object for each dataset, and an error for each bad brick.
// `action` is what happened to those that went through the codec.
void report_outcome(const FileOutcome& outcome, const char* action, FileResult& result);

}  // namespace cubelet::app
