#include "formats/tiff/tiff_stacks.hpp"

#include <charconv>

namespace cubelet::tiff {
namespace {

std::string_view text_after(std::string_view text, std::string_view key) {
  const size_t at = text.find(key);
  return at == text.npos ? std::string_view() : text.substr(at + key.size());
}

// 1 if there is none.
uint64_t length_after(std::string_view text, std::string_view key) {
  text = text_after(text, key);
  text.remove_prefix(std::min(text.size(), text.find_first_not_of("\"' ")));
  uint32_t length = 1;
  std::from_chars(text.data(), text.data() + text.size(), length);
  return std::max(length, 1U);
}

Real count_of(const Dims& lengths) {
  Real count = 1;
  for (const uint64_t length : lengths) count *= static_cast<Real>(length);
  return count;
}

Dims imagej_lengths(std::string_view text) {
  const Dims lengths{length_after(text, "\nframes="), length_after(text, "\nslices="),
                     length_after(text, "\nchannels=")};
  const uint64_t page_count = length_after(text, "\nimages=");
  return count_of(lengths) == page_count ? lengths : Dims{page_count};
}

// Of the first image. An order such as XYCZT names the fastest axis first.
Dims ome_lengths(std::string_view text, uint64_t sample_count) {
  const std::string_view order = text_after(text, "DimensionOrder=");
  Dims lengths;
  for (size_t i = 5; i >= 3 && order.size() > 5; --i) {
    const uint64_t length = length_after(text, std::string(" Size") + order[i] + '=');
    lengths.push_back(order[i] == 'C' && length % sample_count == 0 ? length / sample_count
                                                                    : length);
  }
  return lengths;
}

// As in {"shape": [4, 5, 60, 70]}, whose last lengths are a page's.
Dims shaped_lengths(std::string_view text, uint64_t page_values) {
  text = text.substr(0, text.find(']'));
  Dims lengths{length_after(text, "[")};
  for (; text.find(',') != text.npos && lengths.size() < 16; text = text_after(text, ",")) {
    lengths.push_back(length_after(text, ","));
  }
  Real values = 1;
  for (; !lengths.empty() && values < page_values; lengths.pop_back()) values *= lengths.back();
  return values == page_values ? lengths : Dims();
}

}  // namespace

Dims stack_lengths(std::string_view description, uint64_t sample_count, uint64_t page_values) {
  Dims lengths;
  if (description.starts_with("ImageJ=")) {
    lengths = imagej_lengths(description);
  } else if (description.starts_with("{\"shape\"")) {
    lengths = shaped_lengths(description, page_values);
  } else if (description.find("OME") != description.npos) {
    lengths = ome_lengths(description, sample_count);
  }
  return count_of(lengths) < 0x1p62L ? lengths : Dims();
}

bool may_omit_directories(std::string_view description) {
  return description.starts_with("ImageJ=") ||
         (description.starts_with("{\"shape\"") &&
          description.find("\"truncated\": true") != description.npos);
}

}  // namespace cubelet::tiff
