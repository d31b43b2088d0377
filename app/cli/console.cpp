#include "app/cli/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <utility>

namespace cubelet::app {
namespace {

constexpr std::chrono::milliseconds kRedrawAfter(50);
constexpr size_t kBarWidth = 24;

// The length of the first character if it is valid UTF-8 and safe to show, or else 0.
size_t printable_length(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return first >= 0x20 && first != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(first);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = first & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr uint32_t kLeast[] = {0xa0, 0x800, 0x10000};  // no overlong forms, no C1 controls
  const auto among = [&](uint32_t low, uint32_t high) { return code >= low && code <= high; };
  const bool reorders_text = among(0x2028, 0x202e) || among(0x2066, 0x2069);
  return among(kLeast[length - 2], 0x10ffff) && !among(0xd800, 0xdfff) && !reorders_text ? length
                                                                                         : 0;
}

// In one piece, so that the lines of several processes do not mix.
void put(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    clean += length > 0 ? std::string(text.substr(0, length))
                        : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return clean;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(letter & 0xff) != 0 ||
           std::string_view("%+,-./:=@_").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  const bool has_escapes = printable(text) != text;
  std::string quoted;
  for (const char letter : text) {
    if (has_escapes && (letter == '\'' || letter == '\\')) quoted += '\\';
    quoted += !has_escapes && letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return (has_escapes ? "$'" : "'") + printable(quoted) + "'";
}

void print_message(std::string_view message) {
  put(stderr, "cubelet: " + printable(message) + "\n");
}

Console::Console(const Arguments& arguments)
    : quiet_(arguments.has("quiet")),
      json_(arguments.has("json")),
      draws_bar_(!quiet_ && isatty(STDERR_FILENO) != 0) {}

void Console::show(const Report& report) {
  clear_bar();
  if (json_) return put(stdout, report.json.dump() + "\n");
  std::string text;
  for (const std::string& line : report.lines) text += printable(line) + "\n";
  if (!quiet_) put(stdout, text);
}

void Console::complain(const std::string& message) {
  clear_bar();
  print_message(message);
}

void Console::remark(const std::string& line) {
  clear_bar();
  if (!quiet_) put(json_ ? stderr : stdout, printable(line) + "\n");
}

void Console::show_progress(const std::string& path, double fraction) {
  if (!draws_bar_ || Clock::now() - last_drawn_ < kRedrawAfter) return;
  fraction = fraction > 0 ? std::min(fraction, 1.0) : 0;
  last_drawn_ = Clock::now();
  const auto done = static_cast<size_t>(fraction * kBarWidth);
  std::string line = fmt::format("[{}{}] {:3.0f}% ", std::string(done, '#'),
                                 std::string(kBarWidth - done, '.'), 100 * fraction);
  // A line that wraps cannot be drawn over. No character takes more columns than bytes.
  const std::string name = printable(path.substr(path.rfind('/') + 1));
  if (line.size() + name.size() < terminal_width()) line += name;
  put(stderr, "\r" + line + "\x1b[K");
  bar_visible_ = true;
}

void Console::clear_bar() {
  if (std::exchange(bar_visible_, false)) put(stderr, "\r\x1b[K");
}

}  // namespace cubelet::app
