// The attributes of a dataset or a group, in any format.
#pragma once

#include <string>
#include <vector>

#include "base/element.hpp"

namespace cubelet {

struct AttributeValue {
  std::string text{};           // its strings, joined by spaces
  std::vector<Real> numbers{};  // each part of a complex one counts
  bool is_float = false;
  size_t number_bytes = 0;
};

class AttributeSet {
 public:
  virtual ~AttributeSet() = default;

  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
  [[nodiscard]] virtual bool has(const char* name) const = 0;
  // Empty if it is absent, or neither text nor numbers.
  [[nodiscard]] virtual AttributeValue value(const char* name) const = 0;
  // The bits of a fill value that the format keeps beside the attributes, or 0.
  [[nodiscard]] virtual uint64_t fill_bits() const { return 0; }

  [[nodiscard]] std::string text(const char* name) const { return value(name).text; }
  [[nodiscard]] std::vector<Real> numbers(const char* name) const { return value(name).numbers; }
};

}  // namespace cubelet
