#include "formats/fits/fits_header.hpp"

#include <cmath>

#include "formats/conventions/missing_values.hpp"
#include "formats/io/failure.hpp"

namespace cubelet::fits {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

}  // namespace

UnitHeader::UnitHeader(HeaderReader& file, uint64_t offset) {
  constexpr uint64_t kMostCards = 1 << 18;
  for (uint64_t at = offset; at < offset + kMostCards * kCardBytes; at += kCardBytes) {
    const std::string_view text = file.text(at, kCardBytes);
    const std::string keyword(trimmed(text.substr(0, 8)));
    if (keyword == "END") {
      end_ = whole_blocks(at + kCardBytes);
      return;
    }
    if (text[8] == '=') cards_.emplace(keyword, Card{at, std::string(text)});
  }
  throw Failure("the header at byte {} passes the limit of {} cards", offset, kMostCards);
}

const UnitHeader::Card* UnitHeader::card(const std::string& keyword) const {
  const auto found = cards_.find(keyword);
  return found == cards_.end() ? nullptr : &found->second;
}

std::string UnitHeader::text(const std::string& keyword) const {
  const Card* found = card(keyword);
  if (found == nullptr) return {};
  const std::string_view value = trimmed(std::string_view(found->text).substr(kValueColumn - 1));
  const bool is_quoted = value.starts_with('\'');
  return std::string(trimmed(is_quoted ? value.substr(1, value.find('\'', 1) - 1)
                                       : value.substr(0, value.find('/'))));
}

std::optional<Real> UnitHeader::number(const std::string& keyword) const {
  const std::vector<Real> numbers = numbers_in(text(keyword));
  return numbers.size() == 1 ? std::optional(numbers[0]) : std::nullopt;
}

uint64_t UnitHeader::count(const std::string& keyword, std::optional<uint64_t> if_absent) const {
  if (if_absent && card(keyword) == nullptr) return *if_absent;
  const Real value = number(keyword).value_or(-1);
  if (value < 0 || value >= 0x1p62L || value != std::floor(value)) {
    throw Failure("the header before byte {} has no count in {}", end_, keyword);
  }
  return static_cast<uint64_t>(value);
}

}  // namespace cubelet::fits
