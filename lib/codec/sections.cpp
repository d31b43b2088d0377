#include "codec/sections.hpp"

#include <zstd.h>

namespace cubelet {
namespace {

// No frame is smaller than a content of this size.
constexpr size_t kLeastCompressible = 20;

// A library that lacks a parameter refuses it, and only the size suffers.
void configure(ZSTD_CCtx* context, Effort effort) {
  ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
  const auto set = [=](ZSTD_cParameter name, int value) {
    ZSTD_CCtx_setParameter(context, name, value);
  };
  if (effort != Effort::kFarMatches) {
    set(ZSTD_c_compressionLevel, effort == Effort::kMatches ? 1 : 7);
  } else {
    set(ZSTD_c_compressionLevel, 1);
    set(ZSTD_c_enableLongDistanceMatching, 1);
    set(ZSTD_c_windowLog, 24);
  }
}

// libzstd would also take several frames, skippable ones, and those of its formats before 0.8.
bool is_one_frame(ByteSpan bytes) {
  return bytes.size() > 4 && ByteReader(bytes).fixed(4) == ZSTD_MAGICNUMBER &&
         ZSTD_findFrameCompressedSize(bytes.data(), bytes.size()) == bytes.size();
}

}  // namespace

SectionWriter::SectionWriter() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!context_) throw std::bad_alloc();
}

void SectionWriter::put(Bytes& out, ByteSpan content, Effort effort) {
  bool framed = false;
  if (content.size() > kLeastCompressible) {
    configure(context_.get(), effort);
    frame_.set_size(0);
    const ArenaSlot room = frame_.allocate(ZSTD_compressBound(content.size()));
    const size_t size = ZSTD_compress2(context_.get(), frame_.data(), room.size_bytes,
                                       content.data(), content.size());
    if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // with room enough, nothing else fails
    framed = size < content.size();
    if (framed) content = {frame_.data(), size};
  }
  put_varint(out, content.size() * 2 + (framed ? 1 : 0));
  put_bytes(out, content);
}

SectionReader::SectionReader() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
}

ArenaSlot SectionReader::get(ByteReader& in, uint64_t limit_bytes, Arena& arena) {
  const uint64_t tag = in.varint();
  const ByteSpan stored = in.bytes(tag / 2);
  const bool framed = tag % 2 == 1;
  require(!framed || is_one_frame(stored), "a section is not one zstd frame");
  // An unknown size reads as huge.
  const uint64_t size =
      framed ? ZSTD_getFrameContentSize(stored.data(), stored.size()) : stored.size();
  require(size <= limit_bytes, "a section is larger than its blocks can use");
  if (!framed) return arena.append(stored);
  const ArenaSlot extent = arena.allocate(size);
  require(inflate(stored, {arena.data() + extent.start, size}), "a zstd frame does not decode");
  return extent;
}

bool SectionReader::inflate(ByteSpan frame, std::span<std::byte> content) {
  return is_one_frame(frame) && ZSTD_decompressDCtx(context_.get(), content.data(), content.size(),
                                                    frame.data(), frame.size()) == content.size();
}

}  // namespace cubelet
