// The C API: checks pointers, translates structs and callbacks, and turns exceptions into statuses.
#include <cstddef>
#include <cstring>

#include <fmt/format.h>

#include "api/brick.hpp"
#include "api/cubelet.h"
#include "api/cubelet.hpp"
#include "base/buffer.hpp"

using namespace cubelet;

namespace {

static_assert(CUBELET_MAX_FILLS == kMaxFills && CUBELET_MODE_COUNT == kModeNames.size());

// Fixed in size, so that reporting a lack of memory needs none.
thread_local char last_message[512];

template <size_t kSize>
void set_text(char (&field)[kSize], std::string_view text) {
  field[text.copy(field, kSize - 1)] = '\0';
}

cubelet_status fail(cubelet_status status, std::string_view message) {
  set_text(last_message, message);
  return status;
}

cubelet_status status_of(Fault fault) {
  switch (fault) {
    case Fault::kInvalidArgument:
      return CUBELET_INVALID_ARGUMENT;
    case Fault::kDamaged:
      return CUBELET_DAMAGED;
    case Fault::kNewerFormat:
      return CUBELET_NEWER_FORMAT;
    case Fault::kNoDevice:
      return CUBELET_NO_DEVICE;
    case Fault::kDeviceMemory:
      return CUBELET_OUT_OF_MEMORY;
    case Fault::kOutOfReach:
      return CUBELET_OUT_OF_REACH;
    case Fault::kStopped:
      return CUBELET_STOPPED;
    default:
      return CUBELET_FAILED;
  }
}

template <class Action>
cubelet_status guarded(const Action& action) {
  try {
    action();
    return CUBELET_OK;
  } catch (const Error& error) {
    return fail(status_of(error.fault()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(CUBELET_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail(CUBELET_FAILED, error.what());
  } catch (...) {
    return fail(CUBELET_FAILED, "a callback threw an exception");
  }
}

template <class T>
T& given(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(Fault::kInvalidArgument, std::string(name) + " is NULL");
  return *pointer;
}

std::span<const std::byte> given_bytes(const void* bytes, size_t size) {
  check_argument(bytes != nullptr || size == 0, "bytes is NULL");
  return {static_cast<const std::byte*>(bytes), size};
}

void check_callback(int result, const char* name) {
  if (result != 0)
    throw Error(Fault::kStopped, std::string("stopped by the ") + name + " callback");
}

Type from_c(cubelet_type type) {
  check_argument(static_cast<unsigned>(type) < kTypeCount, "the value type is unknown");
  return static_cast<Type>(type);
}

BrickLayout from_c(const cubelet_layout& layout) {
  return {from_c(layout.type),
          std::to_array(layout.shape),
          std::to_array(layout.brick),
          std::to_array(layout.granule),
          layout.pad_bits,
          layout.big_endian != 0};
}

Speed speed_of(int fast) {
  if (fast == CUBELET_DEFAULT_SPEED) return Speed::kDefault;
  return fast == CUBELET_TURBO ? Speed::kTurbo : Speed::kFast;
}

template <class Asked>
std::vector<uint64_t> fills_of(const Asked& asked) {
  check_argument(asked.fill_count >= 0 && asked.fill_count <= CUBELET_MAX_FILLS,
                 "there may be 8 fill values at most");
  return {asked.fill_bits, asked.fill_bits + asked.fill_count};
}

// For cubelet_settings and cubelet_options.
template <class Asked>
Request request_of(const Asked& asked) {
  return {{static_cast<BoundKind>(asked.kind), asked.value},
          speed_of(asked.fast),
          {.fills = fills_of(asked)}};
}

// How much of a struct every header has declared, and how much this one gives a meaning.
template <class T>
constexpr std::array<size_t, 2> kKnownBytes = {sizeof(T), sizeof(T)};
template <>
constexpr std::array<size_t, 2> kKnownBytes<cubelet_options> = {
    offsetof(cubelet_options, bound_only), offsetof(cubelet_options, reserved)};
template <>
constexpr std::array<size_t, 2> kKnownBytes<cubelet_region> = {sizeof(cubelet_region),
                                                               offsetof(cubelet_region, reserved)};

// A struct from a later header may be longer, as long as it asks for nothing more.
template <class T>
T& given_tagged(T* pointer, const char* name, bool is_input = true) {
  const size_t size = given(pointer, name).struct_size;
  constexpr size_t kLargestStruct = 4096;
  const auto [least, known] = kKnownBytes<std::remove_const_t<T>>;
  if ((size != least && size < sizeof(T)) || size > kLargestStruct) {
    throw Error(Fault::kInvalidArgument, std::string(name) + "->struct_size is not its sizeof");
  }
  const auto* bytes = reinterpret_cast<const char*>(pointer);
  if (is_input &&
      std::any_of(bytes + std::min(known, size), bytes + size, [](char c) { return c != 0; })) {
    throw Error(Fault::kInvalidArgument,
                std::string(name) + " sets fields that this cubelet lacks; upgrade cubelet");
  }
  return *pointer;
}

ArrayView from_c(const cubelet_array& array) {
  check_argument(array.rank >= 1 && array.rank <= CUBELET_MAX_RANK, "the rank must be from 1 to 4");
  ArrayView view{array.data, from_c(array.type), {array.shape, array.shape + array.rank}};
  if (array.strides != nullptr) view.stride_bytes.assign(array.strides, array.strides + array.rank);
  return view;
}

// The fields that an earlier header lacked count as 0.
Request from_c(const cubelet_options* given_options) {
  cubelet_options options{};
  const size_t size = given_tagged(given_options, "options").struct_size;
  std::memcpy(&options, given_options, std::min(size, sizeof options));
  Request request = request_of(options);
  request.keep_zeros = options.loose_zeros == 0;
  request.bound_only = options.bound_only != 0;
  return request;
}

Selection from_c(const cubelet_region& region, const Dims& shape) {
  Selection picks = Selection::of(Slab::whole(shape));
  bool has_rank = region.rank == 0 || region.rank == std::ssize(shape);
  for (size_t i = shape.size(); i < CUBELET_MAX_RANK; ++i)
    has_rank &= region.start[i] == 0 && region.count[i] <= 1;
  check_argument(has_rank, "the region does not have the array's rank");
  for (size_t i = 0; i < shape.size(); ++i) {
    picks.start[i] = region.start[i];
    picks.step[i] = std::max<uint64_t>(region.step[i], 1);
    const uint64_t rest = shape[i] - std::min(region.start[i], shape[i]);
    const uint64_t to_the_end = rest == 0 ? 0 : (rest - 1) / picks.step[i] + 1;
    picks.count[i] = region.count[i] != 0 ? region.count[i] : to_the_end;
  }
  return Selection::within(shape, picks.start, picks.count, picks.step,
                           region.coarse != 0 ? region.coarse : 1);
}

void hand_over(Type type, const Dims& shape, cubelet_array* array) {
  given_tagged(array, "array", /*is_input=*/false).type = static_cast<cubelet_type>(type);
  array->rank = static_cast<int>(shape.size());
  std::fill(std::ranges::copy(shape, array->shape).out, std::end(array->shape), 0);
}

// Into a cubelet_report or a cubelet_result, if there is one.
template <class Result>
void hand_over(const CodecReport& report, Result* result) {
  if (result == nullptr) return;
  result->encoded_bytes = report.encoded_bytes;
  result->error_limit = report.error_limit;
  result->psnr = report.psnr;
  set_text(result->device, report.device);
  set_text(result->note, report.note);
}

// Names what the guards have found in the values.
CodecReport with_guards_noted(EncodeReport report, Type type) {
  std::vector<std::string> texts{report.note, sentinel_warning(type, report.profile, "fill_bits")};
  for (const std::string& text : report.guarantee.kept_exact) {
    if (text.find(':') != std::string::npos && !text.ends_with("sentinel") &&
        (!report.unchanged || !report.decision.why_exact.empty())) {
      texts.push_back("exact: " + text);
    }
  }
  for (const std::string& text : report.guarantee.tightened) texts.push_back("tighter: " + text);
  std::erase(texts, "");
  CodecReport& noted = report;
  noted.note = fmt::format("{}", fmt::join(texts, "; "));
  return noted;
}

void check_result(cubelet_result* result) {
  if (result != nullptr) given_tagged(result, "result", /*is_input=*/false).encoded_bytes = 0;
}

template <class Axes>
cubelet_box to_c(const BoxOf<Axes>& box) {
  cubelet_box result;
  std::ranges::copy(box.start, result.start);
  std::ranges::copy(box.count, result.count);
  return result;
}

Progress from_c(int (*progress)(void*, double), void* user) {
  if (progress == nullptr) return {};
  return [=](double fraction) { check_callback(progress(user, fraction), "progress"); };
}

// The caller's values and its store of bricks.
class Callbacks final : public ArrayReader, public BrickSink {
 public:
  Callbacks(const BrickLayout& layout, const cubelet_encode_io& io) : layout_(layout), io_(io) {
    check_argument(io.read != nullptr && io.put_brick != nullptr,
                   "the read and put_brick callbacks are required");
    check_argument(product(layout.brick) > 0, "a brick's lengths must be 1 or more");
  }

  [[nodiscard]] Dims chunk() const override { return as_dims(layout_.source_chunk); }
  [[nodiscard]] bool has_holes() const override { return io_.has_brick != nullptr; }
  // Samples are taken only where every brick has been written.
  [[nodiscard]] bool holds_data(const Slab& slab) const override {
    bool all = true;
    if (!has_holes()) return all;
    for_each_cell(slab, as_dims(layout_.brick), [&](const Slab& brick) {
      all = all && io_.has_brick(io_.user, brick.start.data()) != 0;
    });
    return all;
  }
  void read(const Slab& slab, const Strided& values) override {
    const size_t size = size_of(layout_.type);
    const cubelet_box box = to_c(slab);
    Strided dense = Strided::dense(values.data, slab.count, size);
    Buffer buffer;
    for (int axis = 0; axis < kRank; ++axis) {
      if (slab.count[axis] == 1 || dense.pitch_bytes[axis] == values.pitch_bytes[axis]) continue;
      dense.data = buffer.take(slab.size() * size).data();
    }
    check_callback(io_.read(io_.user, &box, dense.data), "read");
    if (dense.data != values.data)
      copy_values(values, dense, slab.count, size, /*swap_bytes=*/false);
  }

  [[nodiscard]] bool can_begin_again() const override { return false; }
  bool put(const Dims& corner, Bytes&& brick) override {
    check_callback(io_.put_brick(io_.user, corner.data(), brick.data(), brick.size()), "put_brick");
    return true;
  }

 private:
  const BrickLayout& layout_;
  const cubelet_encode_io& io_;
};

DecodeIo from_c(const cubelet_decode_io& io) {
  check_argument(io.find_brick != nullptr && io.get_brick != nullptr,
                 "the find_brick and get_brick callbacks are required");
  DecodeIo result;
  result.fetch = [&](const Box& brick, const DecodeIo::Room& room) -> StoredBrick {
    cubelet_brick_form form = CUBELET_BRICK_ENCODED;
    size_t size = 0;
    check_callback(io.find_brick(io.user, brick.start.data(), &form, &size), "find_brick");
    if (form == CUBELET_BRICK_ABSENT) return {BrickForm::kAbsent, {}};
    const std::span<std::byte> bytes = room(size);
    check_callback(io.get_brick(io.user, brick.start.data(), bytes.data(), size), "get_brick");
    return {static_cast<BrickForm>(form), bytes};
  };
  if (io.write != nullptr) {
    result.write = [&](const Box& box, std::byte* values) {
      const cubelet_box c_box = to_c(box);
      check_callback(io.write(io.user, &c_box, values), "write");
    };
  }
  if (io.damaged != nullptr) {
    result.damaged = [&](const Box& brick, const Error& cause) {
      const cubelet_box box = to_c(brick);
      check_callback(io.damaged(io.user, &box, status_of(cause.fault()), cause.what()), "damaged");
    };
  }
  result.progress = from_c(io.progress, io.user);
  return result;
}

}  // namespace

const char* cubelet_last_message() { return last_message; }

const char* cubelet_version() { return version(); }

int cubelet_gpu_count() { return gpu_count(); }

cubelet_status cubelet_open(const char* device, int threads, uint64_t memory_bytes,
                            cubelet_context** context) {
  return guarded([&] {
    given(context, "context") = nullptr;
    *context = new cubelet_context(device != nullptr ? device : "auto", threads, memory_bytes);
  });
}

void cubelet_close(cubelet_context* context) { delete context; }

cubelet_status cubelet_encode(cubelet_context* context, const void* values, cubelet_type type,
                              const uint64_t shape[3], const cubelet_settings* settings,
                              void** bytes, size_t* size, cubelet_report* report) {
  return guarded([&] {
    given(bytes, "bytes") = nullptr;
    given(size, "size") = 0;
    const ArrayView volume{
        const_cast<void*>(values), from_c(type), {given(shape, "shape"), shape[1], shape[2]}};
    Encoded encoded =
        given(context, "context").encode(volume, request_of(given(settings, "settings")));
    hand_over(with_guards_noted(encoded.report, volume.type), report);
    *size = encoded.report.encoded_bytes;
    *bytes = encoded.memory.release();
  });
}

cubelet_status cubelet_describe(const void* bytes, size_t size, cubelet_type* type,
                                uint64_t shape[3]) {
  return guarded([&] {
    EncodedIndex array(given_bytes(bytes, size));
    check_argument(array.shape.size() <= 3, "the array has 4 axes; call cubelet_describe_array");
    array.shape.insert(array.shape.begin(), 3 - array.shape.size(), 1);
    given(type, "type") = static_cast<cubelet_type>(array.layout.type);
    std::ranges::copy(array.shape, &given(shape, "shape"));
  });
}

cubelet_status cubelet_decode(cubelet_context* context, const void* bytes, size_t size,
                              void* values, size_t capacity_bytes, cubelet_report* report) {
  return guarded([&] {
    const Codec& codec = given(context, "context");
    const OpenArray array = codec.open(given_bytes(bytes, size));
    if (const uint64_t needed = product(array.shape, size_of(array.type));
        needed > capacity_bytes) {
      throw Error(Fault::kInvalidArgument,
                  fmt::format("the volume takes {} bytes, but there is room for {}", needed,
                              capacity_bytes));
    }
    hand_over(codec.decode(array, {values, array.type, array.shape}), report);
  });
}

void cubelet_free(void* bytes) { pipeline::ResultBytes(static_cast<std::byte*>(bytes)).reset(); }

cubelet_status cubelet_max_encoded_size(const cubelet_context* context, const cubelet_array* array,
                                        size_t* size) {
  return guarded([&] {
    const ArrayView view = from_c(given_tagged(array, "array"));
    given(size, "size") = given(context, "context").max_encoded_bytes(view.type, view.shape);
  });
}

cubelet_status cubelet_encode_array(cubelet_context* context, const cubelet_array* array,
                                    const cubelet_options* options, void* bytes, size_t capacity,
                                    void* stream, cubelet_result* result) {
  return guarded([&] {
    check_result(&given(result, "result"));
    check_argument(bytes != nullptr, "bytes is NULL");
    const ArrayView values = from_c(given_tagged(array, "array"));
    const Request request = from_c(options);
    const std::span room(static_cast<std::byte*>(bytes), capacity);
    const Codec& codec = given(context, "context");
    hand_over(with_guards_noted(codec.encode_into(values, request, room, stream), values.type),
              result);
  });
}

cubelet_status cubelet_describe_array(cubelet_context* context, const void* bytes, size_t size,
                                      void* stream, cubelet_array* array) {
  return guarded([&] {
    const OpenArray found = given(context, "context").open(given_bytes(bytes, size), stream);
    hand_over(found.type, found.shape, array);
  });
}

cubelet_status cubelet_decode_array(cubelet_context* context, const void* bytes, size_t size,
                                    const cubelet_array* array, void* stream,
                                    cubelet_result* result) {
  return guarded([&] {
    check_result(result);
    const ArrayView values = from_c(given_tagged(array, "array"));
    const Codec& codec = given(context, "context");
    hand_over(codec.decode(codec.open(given_bytes(bytes, size), stream), values, stream), result);
  });
}

cubelet_status cubelet_describe_region(cubelet_context* context, const void* bytes, size_t size,
                                       const cubelet_region* region, void* stream,
                                       cubelet_array* array) {
  return guarded([&] {
    const OpenArray whole = given(context, "context").open(given_bytes(bytes, size), stream);
    hand_over(whole.type, from_c(given_tagged(region, "region"), whole.shape).shape(), array);
  });
}

cubelet_status cubelet_decode_region(cubelet_context* context, const void* bytes, size_t size,
                                     const cubelet_region* region, const cubelet_array* array,
                                     void* stream, cubelet_result* result) {
  return guarded([&] {
    check_result(result);
    const ArrayView values = from_c(given_tagged(array, "array"));
    const Codec& codec = given(context, "context");
    const OpenArray whole = codec.open(given_bytes(bytes, size), stream);
    const Selection selection = from_c(given_tagged(region, "region"), whole.shape);
    hand_over(codec.decode_part(whole, whole.shape, selection, fills_of(*region), values, stream),
              result);
  });
}

cubelet_status cubelet_choose_brick(const cubelet_context* context, cubelet_layout* layout) {
  return guarded([&] {
    const Index brick = given(context, "context").choose_brick(from_c(given(layout, "layout")));
    std::ranges::copy(brick, layout->brick);
  });
}

cubelet_status cubelet_encode_bricks(cubelet_context* context, const cubelet_layout* layout,
                                     const cubelet_options* options, const cubelet_encode_io* io,
                                     cubelet_result* result) {
  return guarded([&] {
    check_result(result);
    const Codec& codec = given(context, "context");
    const BrickLayout stack = from_c(given(layout, "layout"));
    const Request request = from_c(options);
    Callbacks callbacks(stack, given(io, "io"));
    const Fold fold({stack.type, stack.big_endian}, as_dims(stack.shape), {0, 1, 2, 3},
                    stack.brick);
    const ArraySource array{callbacks, fold, stack.pad_bits, nullptr,
                            from_c(io->progress, io->user)};
    hand_over(with_guards_noted(codec.encode(array, request, callbacks).value(), stack.type),
              result);
  });
}

cubelet_status cubelet_decode_bricks(cubelet_context* context, const cubelet_layout* layout,
                                     const cubelet_box* region, const cubelet_decode_io* io,
                                     cubelet_result* result) {
  return guarded([&] {
    check_result(result);
    const Codec& codec = given(context, "context");
    const BrickLayout stack = from_c(given(layout, "layout"));
    const Box part = region != nullptr
                         ? Box{std::to_array(region->start), std::to_array(region->count)}
                         : Box::whole(stack.shape);
    hand_over(codec.decode_bricks(stack, part, from_c(given(io, "io"))), result);
  });
}

cubelet_status cubelet_inspect_brick(const void* bytes, size_t size, cubelet_brick_info* info) {
  return guarded([&] {
    const ByteSpan brick = given_bytes(bytes, size);
    given(info, "info").format_version = std::max(read_brick_header(brick).format_version, 1);
    std::ranges::copy(count_blocks_by_mode(brick), info->blocks_by_mode);
  });
}
