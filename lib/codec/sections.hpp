// A section is a run of bytes, stored as it is or as one zstd frame.
#pragma once

#include "codec/arena.hpp"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace cubelet {

enum class Effort : uint8_t {
  kMatches,
  kDeepMatches,  // about five times slower
  kFarMatches,   // quick, and finds whole sections that repeat
};

class SectionWriter {
 public:
  SectionWriter();
  static size_t room_bytes(size_t content_bytes);
  // Makes the section somewhere in `room`.
  ByteSpan write(ByteSpan content, Effort effort, std::byte* room);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
};

struct StoredSection {
  // More than `limit_bytes` of content is damage.
  StoredSection(ByteReader& in, uint64_t limit_bytes);

  ByteSpan stored;
  bool is_framed;
  uint64_t size_bytes;  // of the content
};

class SectionReader {
 public:
  SectionReader();
  void read(const StoredSection& section, std::byte* content);
  // Whether one frame fills `content` exactly.
  bool inflate(ByteSpan frame, std::span<std::byte> content);

 private:
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
};

}  // namespace cubelet
