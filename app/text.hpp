// The words and fields that reports share.
#pragma once

#include "app/batch.hpp"
#include "formats/io/words.hpp"
#include "formats/transcode/outcome.hpp"

namespace cubelet::app {

using formats::counted;
using formats::size_text;

std::string size_change(uint64_t from_bytes, uint64_t to_bytes);
std::string guarantee_text(const formats::Guarantee& guarantee);

// "/name  float32 4x5x6", and the same as JSON fields.
std::string dataset_text(const formats::DatasetOutcome& dataset);
formats::Json dataset_json(const formats::DatasetOutcome& dataset);

// "cpu" if nothing went through the codec.
std::string device_text(const formats::Outcome& outcome);

// Adds an error for each bad brick.
void report_damage(const formats::DatasetOutcome& dataset, FileResult& result);

// Adds the device, a line or an object for each dataset, and an error for each bad brick.
// `action` is what happened to those that went through the codec.
void report_outcome(const formats::Outcome& outcome, const char* action, FileResult& result);

}  // namespace cubelet::app
