#include "app/message.hpp"

#include <cstring>
#include <utility>

#include "formats/io/failure.hpp"

namespace cubelet::app {
namespace {

template <class Visit, class... Fields>
void each(Visit& visit, Fields&... fields) {
  (visit(fields), ...);
}

template <class AnyProof, class Visit>
void visit_proof(AnyProof& proof, Visit& visit) {
  each(visit, proof.input, proof.output, proof.output_links, proof.shortfall, proof.was_settled);
}

// Both ends are the same program, so numbers travel as they lie in memory.
class FieldWriter {
 public:
  template <class Number>
  void operator()(const Number& number) {
    static_assert(std::is_trivially_copyable_v<Number>);
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  void operator()(const bool& flag) { (*this)(uint64_t{flag}); }
  void operator()(const std::string& text) {
    (*this)(uint64_t{text.size()});
    bytes += text;
  }
  template <class Item>
  void operator()(const std::vector<Item>& items) {
    (*this)(uint64_t{items.size()});
    for (const Item& item : items) (*this)(item);
  }
  void operator()(const formats::FileLink& link) { each(*this, link.kind, link.name); }
  void operator()(const std::optional<formats::Proof>& proof) {
    (*this)(proof.has_value());
    if (proof) visit_proof(*proof, *this);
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
  template <class Item>
  void operator()(std::vector<Item>& items) {
    for (uint64_t left = word(); left > 0; --left) (*this)(items.emplace_back());
  }
  void operator()(formats::FileLink& link) { each(*this, link.kind, link.name); }
  void operator()(std::optional<formats::Proof>& proof) {
    if (word() != 0) visit_proof(proof.emplace(), *this);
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
  each(visit, message.kind, message.job, message.fraction, message.text);
  if (message.kind != Message::Kind::kFinished) return;
  auto& result = message.result;
  each(visit, result.report.lines, result.report.json, result.errors, result.skipped,
       result.input_bytes, result.output_bytes, result.has_arrays, result.opened,
       result.matched_entries, result.links, result.proof);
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
