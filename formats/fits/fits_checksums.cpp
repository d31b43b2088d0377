#include "formats/fits/fits_checksums.hpp"

#include <fmt/format.h>

#include <cstring>

#include "formats/fits/fits_header.hpp"

namespace cubelet::fits {
namespace {

// Adds big-endian words in ones' complement. What is missing at the file's end counts as zeros.
uint32_t sum_of_words(const File& file, uint64_t first, uint64_t end, uint64_t sum) {
  std::vector<uint32_t> words;
  for (end = std::min(end, file.size()); first < end; first += 4 * words.size()) {
    const uint64_t size = std::min<uint64_t>(end - first, 256 << 10);
    words.assign((size + 3) / 4, 0);
    file.read(first, std::as_writable_bytes(std::span(words)).first(size));
    for (const uint32_t word : words) sum += __builtin_bswap32(word);
    while (sum >> 32 != 0) sum = (sum & 0xffffffff) + (sum >> 32);
  }
  return static_cast<uint32_t>(sum);
}

// Sixteen letters and digits that add `amount` to the sum, in place of as many zeros that begin in
// the card's twelfth column.
std::string letters_for(uint32_t amount) {
  const auto is_punctuation = [](int code) {
    return (code > '9' && code < 'A') || (code > 'Z' && code < 'a');
  };
  std::string letters(16, 0);
  for (int place = 0; place < 4; ++place) {
    const int byte = static_cast<int>(amount >> (24 - 8 * place) & 0xff);
    int codes[4];
    std::ranges::fill(codes, '0' + byte / 4);
    codes[0] += byte % 4;
    for (int i = 0; i < 4; i += 2) {
      for (; is_punctuation(codes[i]) || is_punctuation(codes[i + 1]); --codes[i + 1]) ++codes[i];
    }
    for (int i = 0; i < 4; ++i) letters[(4 * i + place + 1) % 16] = static_cast<char>(codes[i]);
  }
  return letters;
}

// The comment keeps its place if the value leaves it room.
void set_text(File& file, const UnitHeader::Card& card, const std::string& value) {
  std::string text = fmt::format("{}= '{:8}'", card.text.substr(0, 8), value);
  if (const size_t comment = card.text.find('/'); comment != std::string::npos) {
    text.resize(std::max(comment, text.size() + 1), ' ');
    text += card.text.substr(comment);
  }
  text.resize(kCardBytes, ' ');
  file.write(card.offset, std::as_bytes(std::span(text)));
}

}  // namespace

void renew_checksums(File& file, uint64_t header_offset, uint64_t data_bytes) {
  HeaderReader reader(file);
  const UnitHeader header(reader, header_offset);
  // A blank value says that the sum is not known.
  const bool has_data_sum = !header.text("DATASUM").empty();
  const bool has_checksum = !header.text("CHECKSUM").empty();
  if (!has_data_sum && !has_checksum) return;
  const uint32_t data_sum =
      sum_of_words(file, header.end(), header.end() + whole_blocks(data_bytes), 0);
  if (has_data_sum) set_text(file, *header.card("DATASUM"), std::to_string(data_sum));
  if (!has_checksum) return;
  set_text(file, *header.card("CHECKSUM"), std::string(16, '0'));
  const uint32_t sum = sum_of_words(file, header_offset, header.end(), data_sum);
  set_text(file, *header.card("CHECKSUM"), letters_for(~sum));
}

}  // namespace cubelet::fits
