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
  void put(Bytes& out, ByteSpan content, Effort effort);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
  Arena frame_;
};

class SectionReader {
 public:
  SectionReader();
  // Appends the content to `arena`. More than `limit_bytes` of it is damage.
  ArenaSlot get(ByteReader& in, uint64_t limit_bytes, Arena& arena);
  // Whether one frame fills `content` exactly.
  bool inflate(ByteSpan frame, std::span<std::byte> content);

 private:
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
};

}  // namespace cubelet
