// The cards of one header and data unit.
#pragma once

#include <map>

#include "formats/anatomy/header_reader.hpp"
#include "formats/anatomy/placement.hpp"

namespace cubelet::fits {

inline constexpr uint64_t kCardBytes = 80;
inline constexpr uint64_t kValueColumn = 10;

inline uint64_t whole_blocks(uint64_t size) { return (size + 2879) / 2880 * 2880; }

class UnitHeader {
 public:
  struct Card {
    uint64_t offset;
    std::string text;
  };

  // Throws Failure if the file ends before the card END.
  UnitHeader(HeaderReader& file, uint64_t offset);

  // Where the data begins.
  [[nodiscard]] uint64_t end() const { return end_; }
  // The first with this keyword and a value, or null.
  [[nodiscard]] const Card* card(const std::string& keyword) const;
  // Without quotes, blanks around it and the comment. Empty if there is none.
  [[nodiscard]] std::string text(const std::string& keyword) const;
  [[nodiscard]] std::optional<Real> number(const std::string& keyword) const;
  // Throws Failure unless it is a whole number from 0, or absent with a stand-in.
  [[nodiscard]] uint64_t count(const std::string& keyword,
                               std::optional<uint64_t> if_absent = {}) const;

 private:
  std::map<std::string, Card> cards_;
  uint64_t end_;
};

}  // namespace cubelet::fits
