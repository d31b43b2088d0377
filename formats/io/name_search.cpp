#include "formats/io/name_search.hpp"

#include <bitset>
#include <climits>

namespace cubelet {

std::set<std::string> names_within(const File& file,
                                   const std::set<std::string, std::less<>>& names) {
  constexpr uint64_t kEndBytes = uint64_t{32} << 20;
  constexpr uint64_t kStepBytes = 1 << 20;
  std::set<size_t> lengths;
  std::bitset<UCHAR_MAX + 1> last_letters;
  for (const std::string& name : names) {
    if (name.empty()) continue;
    lengths.insert(name.size());
    last_letters.set(static_cast<unsigned char>(name.back()));
  }
  std::set<std::string> found;
  const uint64_t size = file.size();
  std::string bytes;
  for (uint64_t offset = 0; offset < size; offset += kStepBytes) {
    if (offset == kEndBytes && size > 2 * kEndBytes) offset = size - kEndBytes;
    bytes.resize(std::min(kStepBytes + NAME_MAX, size - offset));
    file.read(offset, std::as_writable_bytes(std::span(bytes)));
    for (size_t end = bytes.find('\0', 1); end != bytes.npos; end = bytes.find('\0', end + 1)) {
      if (!last_letters[static_cast<unsigned char>(bytes[end - 1])]) continue;
      for (const size_t length : lengths) {
        if (length > end) break;
        const auto name = names.find(std::string_view(bytes).substr(end - length, length));
        if (name != names.end()) found.insert(*name);
      }
    }
  }
  return found;
}

}  // namespace cubelet
