#include "formats/io/json.hpp"

#include <nlohmann/json.hpp>

#include "formats/io/failure.hpp"

namespace cubelet {

using Document = nlohmann::ordered_json;

struct Json::Value {
  Document document = Document::object();
};

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(const Json& other) : value_(std::make_unique<Value>(*other.value_)) {}
Json::~Json() = default;

Json& Json::operator=(const Json& other) {
  if (this != &other) *value_ = *other.value_;
  return *this;
}

Json Json::parse(const std::string& text) {
  // Copying a document recurses, so what is nested deeper than any of ours is dropped.
  constexpr int kMaxDepth = 8;
  const auto shallow = [](int depth, Document::parse_event_t, Document&) {
    return depth <= kMaxDepth;
  };
  Json parsed;
  parsed.value_->document = Document::parse(text, shallow, /*allow_exceptions=*/false);
  if (!parsed.value_->document.is_object()) throw Failure("it is not a JSON object");
  return parsed;
}

Json Json::from_dump(std::string_view text) {
  Json parsed;
  parsed.value_->document = Document::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!parsed.value_->document.is_object()) throw Failure("it is not a JSON object");
  return parsed;
}

std::string Json::dump() const {
  return value_->document.dump(-1, ' ', /*ensure_ascii=*/true, Document::error_handler_t::replace);
}

template <class T>
Json& Json::set(const char* key, const T& value) {
  Document& slot = value_->document[key];
  if constexpr (std::is_same_v<T, Json>) {
    slot = value.value_->document;
  } else if constexpr (std::is_same_v<T, std::vector<Json>>) {
    slot = Document::array();
    for (const Json& item : value) slot.push_back(item.value_->document);
  } else {
    slot = value;
  }
  return *this;
}

bool Json::has(const char* key) const { return value_->document.contains(key); }

template <class T>
T Json::get(const char* key) const {
  try {
    const Document& slot = value_->document.at(key);
    if constexpr (std::is_same_v<T, std::vector<Json>>) {
      T items(slot.size());
      for (size_t i = 0; i < items.size(); ++i) items[i].value_->document = slot.at(i);
      return items;
    } else {
      return slot.get<T>();
    }
  } catch (const Document::exception&) {
    throw Failure("\"{}\" is missing or of the wrong type", key);
  }
}

template Json& Json::set(const char*, const bool&);
template Json& Json::set(const char*, const uint64_t&);
template Json& Json::set(const char*, const double&);
template Json& Json::set(const char*, const std::string&);
template Json& Json::set(const char*, const Json&);
template Json& Json::set(const char*, const Dims&);
template Json& Json::set(const char*, const std::vector<std::string>&);
template Json& Json::set(const char*, const std::vector<Json>&);

template bool Json::get(const char*) const;
template uint64_t Json::get(const char*) const;
template double Json::get(const char*) const;
template std::string Json::get(const char*) const;
template Dims Json::get(const char*) const;
template std::vector<std::string> Json::get(const char*) const;
template std::vector<Json> Json::get(const char*) const;

}  // namespace cubelet
