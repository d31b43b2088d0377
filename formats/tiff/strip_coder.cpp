#include "formats/tiff/strip_coder.hpp"

#include <tiffio.h>

#include <cstring>
#include <mutex>
#include <utility>

#include "formats/io/failure.hpp"

namespace cubelet::tiff {
namespace {

constexpr uint32_t kStripsOfOneFile = 7;  // of up to 2^29 rows, which are counted in 32 bits

thread_local std::string last_complaint;

void note_complaint(const char*, const char* format, va_list arguments) {
  char text[256];
  std::vsnprintf(text, sizeof text, format, arguments);
  last_complaint = text;
}

void require_of_libtiff(bool success, const char* action) {
  if (!success) throw Failure("libtiff cannot {}: {}", action, std::exchange(last_complaint, {}));
}

// The floating-point predictor has one byte order, and some versions of libtiff swap it wrongly.
bool swaps(const StripFormat& format) {
  return format.element.big_endian && format.predictor != PREDICTOR_FLOATINGPOINT;
}

}  // namespace

// A file that libtiff writes, or reads again.
struct TiffInMemory {
  Bytes bytes;
  uint64_t place = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle{nullptr, TIFFCleanup};

  TiffInMemory(const StripFormat& format, uint32_t strip_count) {
    open(swaps(format) ? "wb8" : "wl8");
    const char kind = format.element.kind();
    set(TIFFTAG_IMAGEWIDTH, format.width);
    set(TIFFTAG_IMAGELENGTH, format.row_count * strip_count);
    set(TIFFTAG_ROWSPERSTRIP, format.row_count);
    set(TIFFTAG_SAMPLESPERPIXEL, format.sample_count);
    set(TIFFTAG_BITSPERSAMPLE, 8 * format.element.size());
    set(TIFFTAG_SAMPLEFORMAT, kind == 'f' ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT);
    set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    set(TIFFTAG_COMPRESSION, format.compression);
    if (format.predictor != PREDICTOR_NONE) set(TIFFTAG_PREDICTOR, format.predictor);
  }

  void set(uint32_t tag, uint64_t value) const {
    require_of_libtiff(TIFFSetField(handle.get(), tag, static_cast<uint32_t>(value)) == 1,
                       "set a tag");
  }

  void open(const char* mode) {
    static std::once_flag silenced;
    std::call_once(silenced, [] {
      TIFFSetErrorHandler(note_complaint);
      TIFFSetWarningHandler(nullptr);
    });
    handle.reset();
    place = 0;
    const auto size = [](thandle_t self) -> toff_t { return of(self).bytes.size(); };
    const auto close = [](thandle_t) { return 0; };
    handle.reset(
        TIFFClientOpen("a strip", mode, this, read, write, seek, close, size, nullptr, nullptr));
    require_of_libtiff(handle != nullptr, "start");
  }

 private:
  static TiffInMemory& of(thandle_t self) { return *static_cast<TiffInMemory*>(self); }

  static tmsize_t read(thandle_t self, void* to, tmsize_t size) {
    TiffInMemory& file = of(self);
    if (file.place + size > file.bytes.size()) return 0;
    std::memcpy(to, file.bytes.data() + std::exchange(file.place, file.place + size), size);
    return size;
  }

  static tmsize_t write(thandle_t self, void* from, tmsize_t size) try {
    TiffInMemory& file = of(self);
    file.bytes.resize(std::max<uint64_t>(file.bytes.size(), file.place + size));
    std::memcpy(file.bytes.data() + std::exchange(file.place, file.place + size), from, size);
    return size;
  } catch (const std::bad_alloc&) {
    return -1;
  }

  static toff_t seek(thandle_t self, toff_t offset, int whence) {
    TiffInMemory& file = of(self);
    const uint64_t origin = whence == SEEK_END ? file.bytes.size() : file.place;
    return file.place = offset + (whence == SEEK_SET ? 0 : origin);
  }
};

bool can_repack(uint64_t compression, uint64_t predictor, Element element) {
  constexpr uint64_t kWithPredictor[] = {COMPRESSION_LZW, COMPRESSION_ADOBE_DEFLATE,
                                         COMPRESSION_DEFLATE, COMPRESSION_LZMA, COMPRESSION_ZSTD};
  if (compression == COMPRESSION_NONE || compression == COMPRESSION_PACKBITS) {
    return predictor == PREDICTOR_NONE;
  }
  const uint64_t last_predictor =
      element.kind() == 'f' ? PREDICTOR_FLOATINGPOINT : PREDICTOR_HORIZONTAL;
  return std::ranges::count(kWithPredictor, compression) > 0 && predictor >= PREDICTOR_NONE &&
         predictor <= last_predictor &&
         TIFFIsCODECConfigured(static_cast<uint16_t>(compression)) != 0;
}

StripDecoder::StripDecoder(const StripFormat& format)
    : tiff_(std::make_unique<TiffInMemory>(format, 1)) {
  uint8_t stand_in = 0;
  require_of_libtiff(TIFFWriteRawStrip(tiff_->handle.get(), 0, &stand_in, 1) == 1, "start");
  tiff_->open("rmc");
}

StripDecoder::~StripDecoder() = default;

void StripDecoder::decode(std::span<std::byte> packed, std::span<std::byte> values) {
  require_of_libtiff(
      TIFFReadFromUserBuffer(tiff_->handle.get(), 0, packed.data(), std::ssize(packed),
                             values.data(), std::ssize(values)) == 1,
      "undo its compression");
}

StripEncoder::StripEncoder(const StripFormat& format, bool tries_hard)
    : format_(format), tries_hard_(tries_hard) {}

StripEncoder::~StripEncoder() = default;

// libtiff puts a new strip at the file's end, and would put one that it has had in its old place.
ByteSpan StripEncoder::encode(std::span<std::byte> values) {
  if (next_strip_ % kStripsOfOneFile == 0) {
    tiff_ = std::make_unique<TiffInMemory>(format_, kStripsOfOneFile);
    const uint64_t compression = format_.compression;
    if (tries_hard_ && compression == COMPRESSION_ZSTD) tiff_->set(TIFFTAG_ZSTD_LEVEL, 17);
    if (tries_hard_ &&
        (compression == COMPRESSION_DEFLATE || compression == COMPRESSION_ADOBE_DEFLATE)) {
      tiff_->set(TIFFTAG_ZIPQUALITY, 9);
    }
  }
  constexpr size_t kHeaderBytes = 16;
  tiff_->bytes.resize(kHeaderBytes);
  require_of_libtiff(TIFFWriteEncodedStrip(tiff_->handle.get(), next_strip_++ % kStripsOfOneFile,
                                           values.data(), std::ssize(values)) >= 0,
                     "compress a strip");
  return ByteSpan(tiff_->bytes).subspan(kHeaderBytes);
}

}  // namespace cubelet::tiff
