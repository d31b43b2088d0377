#include "formats/segy/segy.hpp"

#include "formats/anatomy/header_reader.hpp"
#include "formats/io/failure.hpp"

namespace cubelet {
namespace segy {
namespace {

constexpr uint64_t kCardBytes = 80;
constexpr uint64_t kTextBytes = 3200;
constexpr uint64_t kHeadBytes = 3600;
constexpr uint64_t kTraceHeaderBytes = 240;
constexpr int kLastRevision = 2;

// Counted from 0, where the standard counts from 1.
enum FileField : uint64_t {
  kInterval = 3216,
  kSampleCount = 3220,
  kFormatCode = 3224,
  kWideSampleCount = 3268,
  kRevision = 3500,
  kIsFixedLength = 3502,
  kTextCount = 3504,
  kMoreTraceHeaders = 3506,
  kTraceCount = 3512,
  kFirstTrace = 3520,
  kTrailerCount = 3528,
};
enum TraceField : uint64_t { kOwnSampleCount = 114, kInline = 188, kCrossline = 192 };

struct SampleFormat {
  uint64_t code;
  char kind;  // 0 if the samples are only kept as bytes
  size_t size_bytes;
};

constexpr uint64_t kIbmCode = 1;
constexpr SampleFormat kSampleFormats[] = {
    {kIbmCode, 'f', 4}, {2, 'i', 4},  {3, 'i', 2}, {4, 0, 4},   {5, 'f', 4},
    {6, 'f', 8},        {7, 0, 3},    {8, 'i', 1}, {9, 'i', 8}, {10, 'u', 4},
    {11, 'u', 2},       {12, 'u', 8}, {15, 0, 3},  {16, 'u', 1}};

// A code is known in one byte order at most, and so tells the order.
bool is_big_endian(std::string_view head) { return head[kFormatCode] == 0; }

const SampleFormat* sample_format_of(std::string_view head) {
  const uint64_t code = unsigned_of(head.substr(kFormatCode, 2), is_big_endian(head));
  const SampleFormat* found = std::ranges::find(kSampleFormats, code, &SampleFormat::code);
  return found == std::end(kSampleFormats) ? nullptr : found;
}

// It has no mark. It begins with cards of text, in ASCII or EBCDIC, and then a known format code.
bool recognises(std::string_view head, uint64_t file_bytes) {
  if (head.size() < kHeadBytes || sample_format_of(head) == nullptr) return false;
  const std::string_view text = head.substr(0, kTextBytes);
  const auto control_count = std::ranges::count_if(text, [](char letter) {
    return letter > 0 && letter < ' ' && letter != '\n' && letter != '\r';
  });
  const auto blank_count = std::ranges::count(text, ' ') + std::ranges::count(text, '\x40');
  const auto null_count = std::ranges::count(text, 0);
  if (control_count > 80 || blank_count + null_count < 160) return false;
  const auto field = [&](FileField at) {
    return unsigned_of(head.substr(at, 2), is_big_endian(head));
  };
  const bool has_cards = (text[0] == 'C' || text[0] == '\xc3') && blank_count >= 160;
  const uint64_t trace_bytes =
      kTraceHeaderBytes + field(kSampleCount) * sample_format_of(head)->size_bytes;
  const uint64_t first = kHeadBytes + field(kTextCount) * kTextBytes;
  return has_cards || (field(kSampleCount) > 0 && field(kInterval) > 0 && file_bytes > first &&
                       (file_bytes - first) % trace_bytes == 0);
}

// It begins with ((SEG: EndText)), in ASCII or EBCDIC, with any blanks and capitals.
bool is_last_text(std::string_view card) {
  constexpr std::string_view kAscii = "endtext))";
  constexpr std::string_view kEbcdic = "\xc5\xd5\xc4\xe3\xc5\xe7\xe3\x5d\x5d";
  std::string letters[2];
  for (const char letter : card) {
    if (letter != ' ') letters[0] += static_cast<char>(letter | 0x20);
    if (letter != 0x40) letters[1] += static_cast<char>(letter | 0x40);
  }
  return letters[0].find(kAscii) != card.npos || letters[1].find(kEbcdic) != card.npos;
}

// Finds whether traces come in lines that each have one slow key and the same fast keys, with as
// many traces at every place.
class LineFinder {
 public:
  void add(int64_t slow, int64_t fast) {
    constexpr size_t kLongestLine = 1 << 22;
    if (!is_regular_) return;
    if (count_ == first_line_.size() && (count_ == 0 || slow == slow_)) {
      first_line_.push_back(static_cast<int32_t>(fast));
      is_regular_ = count_ < kLongestLine;
    } else {
      const uint64_t place = count_ % first_line_.size();
      is_regular_ = (slow == slow_) == (place > 0) && fast == first_line_[place];
    }
    slow_ = slow;
    ++count_;
  }

  // Lines, places along one, and traces at a place if those are several. Empty if it is irregular.
  [[nodiscard]] Dims lengths() const {
    const uint64_t length = first_line_.size();
    if (!is_regular_ || count_ == length || count_ % length != 0) return {};
    const auto differs = [&](int32_t key) { return key != first_line_[0]; };
    const uint64_t fold = std::ranges::find_if(first_line_, differs) - first_line_.begin();
    if (fold == length) return {};
    bool has_gathers = fold > 1 && length % fold == 0;
    for (uint64_t i = 1; has_gathers && i < length; ++i) {
      has_gathers = (first_line_[i] == first_line_[i - 1]) == (i % fold > 0);
    }
    return has_gathers ? Dims{count_ / length, length / fold, fold} : Dims{count_ / length, length};
  }

 private:
  std::vector<int32_t> first_line_;
  int64_t slow_ = 0;
  uint64_t count_ = 0;
  bool is_regular_ = true;
};

class TraceFinder {
 public:
  explicit TraceFinder(const File& file) : header_(file) {
    const std::string_view head = header_.text(0, kHeadBytes);
    header_.big_endian = is_big_endian(head);
    format_ = sample_format_of(head);
    // Some programs swap the two bytes of the revision, as if they were one number.
    revision_ = std::max<uint8_t>(head[kRevision], header_.big_endian ? 0 : head[kRevision + 1]);
    if (revision_ > kLastRevision) revision_ = 0;  // where those bytes were free
    if (format_ == nullptr) {
      throw Failure("its samples have the unknown format {}", header_.natural(kFormatCode, 2));
    }
  }

  Anatomy run() {
    find_traces();
    if (trace_count_ == 0) return {};
    require_one_length();
    PlacedArray array{.name = "/data", .placement = {}, .is_picture = true};
    Placement& placement = array.placement;
    placement.shape = survey_headers();
    placement.cell = filled_like(placement.shape, 1);
    const uint64_t length = sample_count_ * (format_->kind == 0 ? format_->size_bytes : 1);
    placement.shape.push_back(length);
    placement.cell.push_back(length);
    placement.runs = {{first_ + header_bytes_, trace_count_, trace_bytes()}};
    placement.element = Element::of(format_->kind, format_->size_bytes, header_.big_endian)
                            .value_or(Element{Type::kU8});
    if (format_->kind == 0)
      array.why_no_bound = "samples of 3 bytes, or with a gain, are kept as bytes";
    if (format_->code == kIbmCode) {
      placement.coding = ValueCoding::kIbmFloat;
      if (!looks_like_ibm())
        array.why_no_bound = "its IBM floats are not normalised, and may be IEEE";
    }
    return {.arrays = {array}, .period_bytes = header_bytes_};
  }

 private:
  [[nodiscard]] uint64_t trace_bytes() const {
    return header_bytes_ + sample_count_ * format_->size_bytes;
  }
  // Before revision 2 these bytes were free, and may hold anything.
  uint64_t new_field(FileField field, size_t size) {
    return revision_ == 2 ? header_.natural(field, size) : 0;
  }

  uint64_t end_of_texts() {
    const int64_t count = header_.integer(kTextCount, 2);
    if (count != -1) return kHeadBytes + std::max<int64_t>(count, 0) * kTextBytes;
    for (uint64_t end = kHeadBytes + kTextBytes;; end += kTextBytes) {
      if (is_last_text(header_.text(end - kTextBytes, kCardBytes))) return end;
    }
  }

  void find_traces() {
    const uint64_t size = header_.file_bytes();
    first_ = new_field(kFirstTrace, 8) >= kHeadBytes ? new_field(kFirstTrace, 8) : end_of_texts();
    uint64_t more_headers = new_field(kMoreTraceHeaders, 2);
    // Revision 2.0 gave that field 4 bytes.
    if (more_headers == 0 && header_.natural(kRevision + 1, 1) == 0) {
      more_headers = new_field(kMoreTraceHeaders, 4) & 0xffff;
    }
    header_bytes_ = kTraceHeaderBytes * (1 + more_headers);
    sample_count_ = new_field(kWideSampleCount, 4);
    if (sample_count_ == 0) sample_count_ = header_.natural(kSampleCount, 2);
    // In revision 0 the count of texts may be any bytes too.
    if (revision_ == 0 && (first_ > size || (size - first_) % trace_bytes() != 0))
      first_ = kHeadBytes;
    if (first_ == size) return;
    require_in_file({first_, header_bytes_}, size, "its first trace");
    if (sample_count_ == 0) sample_count_ = header_.natural(first_ + kOwnSampleCount, 2);
    if (sample_count_ == 0) throw Failure("its headers state traces of no samples");
    trace_count_ = new_field(kTraceCount, 8);
    if (trace_count_ > 0) {
      return require_in_file({first_, product({trace_count_, trace_bytes()})}, size, "its traces");
    }
    const auto trailer_count = static_cast<int32_t>(new_field(kTrailerCount, 4));
    const uint64_t trailer_bytes = std::max(trailer_count, 0) * kTextBytes;
    require_in_file({first_, trailer_bytes}, size, "its trailer");
    const uint64_t room = size - first_ - trailer_bytes;
    if (room % trace_bytes() != 0) {
      throw Failure(
          "it is cut short, or its traces differ in length: {} bytes are no whole number of traces "
          "of {} samples",
          room, sample_count_);
    }
    trace_count_ = room / trace_bytes();
  }

  // The first trace may state another count than the file's header, and is then often wrong. It is
  // right if the second trace lies where it says.
  void require_one_length() {
    const uint64_t own_count = header_.natural(first_ + kOwnSampleCount, 2);
    const uint64_t second = first_ + header_bytes_ + own_count * format_->size_bytes;
    if (own_count == 0 || own_count == sample_count_ ||
        second + header_bytes_ > header_.file_bytes() ||
        header_.natural(second + kOwnSampleCount, 2) != own_count) {
      return;
    }
    throw Failure("its header states traces of {} samples, but the traces have {}", sample_count_,
                  own_count);
  }

  // The lengths of all axes but the samples'. Were a trace of another length, headers would be
  // taken for samples, so each one's is checked.
  Dims survey_headers() {
    const bool is_fixed = revision_ > 0 && header_.natural(kIsFixedLength, 2) == 1;
    const uint64_t stated_count = header_.natural(first_ + kOwnSampleCount, 2);
    LineFinder by_inline;
    LineFinder by_crossline;
    for (uint64_t i = 0; i < trace_count_; ++i) {
      const std::string_view trace = header_.text(first_ + i * trace_bytes(), kTraceHeaderBytes);
      const uint64_t own_count = unsigned_of(trace.substr(kOwnSampleCount, 2), header_.big_endian);
      if (!is_fixed && stated_count != 0 && own_count != stated_count && own_count != 0) {
        throw Failure("its traces differ in length: the first has {} samples, and number {} has {}",
                      stated_count, i + 1, own_count);
      }
      const int64_t line = signed_of(trace.substr(kInline, 4), header_.big_endian);
      const int64_t crossline = signed_of(trace.substr(kCrossline, 4), header_.big_endian);
      by_inline.add(line, crossline);
      by_crossline.add(crossline, line);
    }
    Dims lengths = by_inline.lengths();
    if (lengths.empty()) lengths = by_crossline.lengths();
    return lengths.empty() ? Dims{trace_count_} : lengths;
  }

  // Files of IEEE floats often claim IBM's. One value in 16 then seems to begin with a zero digit.
  bool looks_like_ibm() {
    constexpr uint64_t kSampledCount = 64;  // traces, and places in each
    uint64_t nonzero_count = 0;
    uint64_t odd_count = 0;
    for (uint64_t i = 0; i < trace_count_; i += trace_count_ / kSampledCount + 1) {
      for (uint64_t j = 0; j < sample_count_; j += sample_count_ / kSampledCount + 1) {
        const uint64_t word =
            header_.natural(first_ + i * trace_bytes() + header_bytes_ + 4 * j, 4);
        if ((word & 0xffffff) == 0) continue;
        ++nonzero_count;
        odd_count += (word & 0xf00000) == 0 ? 1 : 0;
      }
    }
    return odd_count * 100 <= nonzero_count;
  }

  HeaderReader header_;
  const SampleFormat* format_;
  int revision_;
  uint64_t first_ = 0;  // where the traces begin
  uint64_t header_bytes_ = kTraceHeaderBytes;
  uint64_t sample_count_ = 0;
  uint64_t trace_count_ = 0;
};

}  // namespace
}  // namespace segy

const ForeignFormat& segy_format() {
  static const ForeignFormat format{
      "segy", "SEG-Y", {"sgy", "segy"}, segy::recognises, [](const File& file) {
        return segy::TraceFinder(file).run();
      }};
  return format;
}

}  // namespace cubelet
