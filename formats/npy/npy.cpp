#include "formats/npy/npy.hpp"

#include <charconv>

#include "formats/io/failure.hpp"

namespace cubelet {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kLengthOffset = kNpyMagic.size() + 2;  // after the two version bytes

[[noreturn]] void malformed(std::string_view what) {
  throw Failure("its .npy header is malformed: {}; save the array again with numpy.save", what);
}

// Reads the little of Python's syntax that a header holds.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool accept(std::string_view word) {
    if (at_end() || !rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) malformed(fmt::format("'{}' is missing", word));
  }

  // Passes the comma after an item. False once `closer` has been passed.
  bool another(std::string_view closer) {
    if (accept(",")) return !accept(closer);
    expect(closer);
    return false;
  }

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    return rest_.empty();
  }

  std::string_view string() {
    accept("u");  // as Python 2 may write it
    const bool single = accept("'");
    if (!single) expect("\"");
    const size_t end = rest_.find(single ? '\'' : '"');
    if (end == std::string_view::npos) malformed("a string has no end");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool truth() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  Dims tuple() {
    Dims dims;
    expect("(");
    for (bool more = !accept(")"); more; more = another(")")) {
      if (dims.size() == kMaxRank) throw Failure("it has more than {} axes", kMaxRank);
      dims.push_back(length());
    }
    return dims;
  }

 private:
  uint64_t length() {
    uint64_t value = 0;
    if (at_end()) malformed("the shape has no end");
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value >> 63 != 0) malformed("the shape is not a list of lengths");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // as Python 2 wrote them
    return value;
  }

  std::string_view rest_;
};

// As numpy.dtype reads a text on 64-bit Linux.
std::optional<Element> element_named(std::string_view text) {
  constexpr std::string_view kSpellings[] = {" i1 b byte int8 ",
                                             " u1 B ubyte uint8 ",
                                             " i2 h short int16 ",
                                             " u2 H ushort uint16 ",
                                             " i4 i intc int32 ",
                                             " u4 I uintc uint32 ",
                                             " i8 l q n p int int_ intp long longlong int64 ",
                                             " u8 L Q N P uint uintp ulong ulonglong uint64 ",
                                             " f2 e half float16 ",
                                             " f4 f single float32 ",
                                             " f8 d double float float64 ",
                                             " c8 F csingle complex64 ",
                                             " c16 D cdouble complex complex128 "};
  const bool big = text.starts_with('>');
  if (text.find_first_of("<>|=") == 0) text.remove_prefix(1);
  if (text.find(' ') != text.npos) return std::nullopt;
  for (const std::string_view names : kSpellings) {
    if (names.find(fmt::format(" {} ", text)) == names.npos) continue;
    return Element::of(names[1], std::strtoul(&names[2], nullptr, 10), big);
  }
  return std::nullopt;
}

Element read_type(Scanner& scanner) {
  const std::string_view type = scanner.accept("[") ? "a structure" : scanner.string();
  const std::optional<Element> element = element_named(type);
  if (!element) {
    throw Failure(
        "its type is {}; convert it to integers, floats or complex values of up to 64 bits a part",
        type);
  }
  return *element;
}

FlatLayout parse_dictionary(std::string_view text) {
  std::optional<Element> element;
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
  Scanner scanner(text);
  scanner.expect("{");
  for (bool more = true; more; more = scanner.another("}")) {
    const std::string_view key = scanner.string();
    scanner.expect(":");
    if (key == "descr" && !element) {
      element = read_type(scanner);
    } else if (key == "fortran_order" && !fortran_order) {
      fortran_order = scanner.truth();
    } else if (key == "shape" && !shape) {
      shape = scanner.tuple();
    } else {
      malformed("a key is unknown or repeated");
    }
  }
  if (!scanner.at_end()) malformed("text follows the dictionary");
  if (!element || !fortran_order || !shape) malformed("a key is missing");
  product(*shape, element->stored_size());  // refuses a size that overflows
  return {*element, element->with_parts(*shape), 0, *fortran_order};
}

}  // namespace

FlatLayout parse_npy_header(std::string_view bytes) {
  if (!bytes.starts_with(kNpyMagic)) throw Failure("is not a .npy file");
  if (bytes.size() < kLengthOffset + 4) malformed("it is cut short");
  const int version = static_cast<unsigned char>(bytes[kNpyMagic.size()]);
  if (version < 1 || version > 3) malformed(fmt::format("version {} is unknown", version));
  const size_t start = kLengthOffset + (version == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t i = start; i-- > kLengthOffset;) {
    length = length << 8 | static_cast<unsigned char>(bytes[i]);
  }
  if (start + length > kMaxNpyHeaderBytes) malformed("it is longer than 64 KiB");
  if (start + length > bytes.size()) malformed("it is cut short");
  FlatLayout layout = parse_dictionary(bytes.substr(start, length));
  layout.offset = start + length;
  return layout;
}

std::string npy_header(Element element, const Dims& shape) {
  // NumPy lacks other complex types, so their parts stay an axis.
  element.complex = element.complex && element.kind() == 'f' && element.size() >= sizeof(float);
  std::string lengths;
  for (const uint64_t length : element.without_parts(shape)) lengths += fmt::format("{}, ", length);
  std::string text =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  element.big_endian ? '>' : '<', element.complex ? 'c' : element.kind(),
                  element.stored_size(), lengths);
  text.append(kAlignment - 1 - (kLengthOffset + 2 + text.size()) % kAlignment, ' ');
  text += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() & 0xff),
                                       static_cast<char>(text.size() >> 8)};
  return std::string(kNpyMagic) + version_and_length + text;
}

}  // namespace cubelet
