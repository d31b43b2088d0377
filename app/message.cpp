#include "app/message.hpp"

#include <cstring>
#include <utility>

#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

// Both ends are the same program, so numbers travel as they lie in memory.
class FieldWriter {
 public:
  template <class Number>
  void operator()(const Number& number) {
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  void operator()(const bool& flag) { (*this)(uint64_t{flag}); }
  void operator()(const std::string& text) {
    (*this)(uint64_t{text.size()});
    bytes += text;
  }
  void operator()(const std::vector<std::string>& texts) {
    (*this)(uint64_t{texts.size()});
    for (const std::string& text : texts) (*this)(text);
  }
  void operator()(const formats::Json& json) { (*this)(json.dump()); }

  std::string bytes;
};

class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : bytes_(bytes) {}

  template <class Number>
  void operator()(Number& number) {
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
  }
  void operator()(bool& flag) { flag = word() != 0; }
  void operator()(std::string& text) { text = take(word()); }
  void operator()(std::vector<std::string>& texts) {
    for (uint64_t left = word(); left > 0; --left) (*this)(texts.emplace_back());
  }
  void operator()(formats::Json& json) { json = formats::Json::from_dump(take(word())); }

  uint64_t word() {
    uint64_t number = 0;
    (*this)(number);
    return number;
  }

 private:
  std::string_view take(uint64_t size) {
    if (size > bytes_.size()) throw formats::Failure("a worker's message is cut short");
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return taken;
  }

  std::string_view bytes_;
};

template <class AnyMessage, class Visit>
void visit_fields(AnyMessage& message, Visit& visit) {
  const auto each = [&](auto&... fields) { (visit(fields), ...); };
  each(message.kind, message.job, message.fraction, message.text);
  if (message.kind != Message::Kind::kFinished) return;
  auto& result = message.result;
  each(result.report.lines, result.report.json, result.errors, result.skipped, result.input_bytes,
       result.output_bytes);
}

}  // namespace

std::string Message::to_bytes() const {
  FieldWriter body;
  visit_fields(*this, body);
  FieldWriter whole;
  whole(std::as_const(body.bytes));
  return std::move(whole.bytes);
}

std::optional<Message> Message::take(std::string_view& bytes) {
  if (bytes.size() < sizeof(uint64_t)) return std::nullopt;
  const uint64_t size = FieldReader(bytes).word();
  if (size > bytes.size() - sizeof size) return std::nullopt;
  FieldReader body(bytes.substr(sizeof size, size));
  bytes.remove_prefix(sizeof size + size);
  Message message;
  visit_fields(message, body);
  return message;
}

}  // namespace cubelet::app
