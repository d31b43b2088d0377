// JSON objects, behind a small interface so that one file alone compiles nlohmann-json.
#pragma once

#include <memory>
#include <string>

#include "base/geometry.hpp"

namespace cubelet {

// Keeps its keys in the order in which they were set.
class Json {
 public:
  Json();
  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  // Throws Failure unless `text` is an object.
  static Json parse(const std::string& text);
  // The same for what `dump` wrote, in less time.
  static Json from_dump(std::string_view text);
  // One line of ASCII. Bytes that are not UTF-8 become U+FFFD, and infinite numbers null.
  [[nodiscard]] std::string dump() const;

  // T is bool, uint64_t, double, std::string, Json, or a vector of uint64_t, std::string or Json.
  template <class T>
  Json& set(const char* key, const T& value);
  Json& set(const char* key, const char* value) { return set(key, std::string(value)); }

  [[nodiscard]] bool has(const char* key) const;
  // Throws Failure if the key is absent or holds another type.
  template <class T>
  [[nodiscard]] T get(const char* key) const;

 private:
  struct Value;
  std::unique_ptr<Value> value_;
};

}  // namespace cubelet
