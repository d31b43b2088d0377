#include "codec/sections.hpp"

#include <zstd.h>

namespace cubelet {
namespace {

// No frame is smaller than a content of this size.
constexpr size_t kLeastCompressible = 20;
constexpr size_t kMostTagBytes = 10;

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

size_t SectionWriter::room_bytes(size_t content_bytes) {
  return kMostTagBytes + ZSTD_compressBound(content_bytes);
}

ByteSpan SectionWriter::write(ByteSpan content, Effort effort, std::byte* room) {
  std::byte* const stored = room + kMostTagBytes;
  size_t size = content.size();
  if (size > kLeastCompressible) {
    configure(context_.get(), effort);
    size = ZSTD_compress2(context_.get(), stored, ZSTD_compressBound(size), content.data(), size);
    if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // with room enough, nothing else fails
  }
  const bool is_framed = size < content.size();
  if (!is_framed) size = std::ranges::copy(content, stored).out - stored;
  Bytes tag;
  put_varint(tag, size * 2 + (is_framed ? 1 : 0));
  return {std::copy_backward(tag.begin(), tag.end(), stored), stored + size};
}

StoredSection::StoredSection(ByteReader& in, uint64_t limit_bytes) {
  const uint64_t tag = in.varint();
  stored = in.bytes(tag / 2);
  is_framed = tag % 2 == 1;
  require(!is_framed || is_one_frame(stored), "a section is not one zstd frame");
  // An unknown size reads as huge.
  size_bytes = is_framed ? ZSTD_getFrameContentSize(stored.data(), stored.size()) : stored.size();
  require(size_bytes <= limit_bytes, "a section is larger than its blocks can use");
}

SectionReader::SectionReader() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
}

void SectionReader::read(const StoredSection& section, std::byte* content) {
  if (section.is_framed) {
    require(inflate(section.stored, {content, section.size_bytes}), "a zstd frame does not decode");
  } else {
    std::ranges::copy(section.stored, content);
  }
}

bool SectionReader::inflate(ByteSpan frame, std::span<std::byte> content) {
  return is_one_frame(frame) && ZSTD_decompressDCtx(context_.get(), content.data(), content.size(),
                                                    frame.data(), frame.size()) == content.size();
}

}  // namespace cubelet
