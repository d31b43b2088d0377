// The C API: checks arguments, and turns exceptions into statuses.
#include "api/cubelet.h"

#include <algorithm>

#include "pipeline/container.hpp"
#include "pipeline/failure.hpp"
#include "pipeline/volume_decoder.hpp"
#include "pipeline/volume_encoder.hpp"
#include "pipeline/work_shapes.hpp"

using namespace cubelet;
using namespace cubelet::pipeline;

namespace {

static_assert(CUBELET_MAX_FILLS == kMaxFills && CUBELET_MODE_COUNT == kModeCount);

// Fixed in size, so that reporting a lack of memory needs none.
thread_local char last_message[512];

cubelet_status fail(cubelet_status status, std::string_view message) {
  last_message[message.copy(last_message, sizeof last_message - 1)] = '\0';
  return status;
}

template <class Action>
cubelet_status guarded(const Action& action) {
  try {
    action();
    return CUBELET_OK;
  } catch (const Failure& failure) {
    return fail(failure.status(), failure.what());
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
  if (pointer == nullptr) throw Failure(CUBELET_INVALID_ARGUMENT, std::string(name) + " is NULL");
  return *pointer;
}

ByteSpan given_bytes(const void* bytes, size_t size) {
  check_argument(bytes != nullptr || size == 0, "bytes is NULL");
  return {static_cast<const std::byte*>(bytes), size};
}

Slab given_values(const void* values, const Layout& layout) {
  check_argument(values != nullptr || layout.whole.size() == 0, "values is NULL");
  check_argument(reinterpret_cast<uintptr_t>(values) % size_of(layout.type) == 0,
                 "values is not aligned to the size of its type");
  return {static_cast<std::byte*>(const_cast<void*>(values)), layout.type, layout.whole};
}

void set_brick(const Context& context, cubelet_layout& layout) {
  const Index brick = choose_brick(checked_volume(layout), context.memory_bytes());
  std::copy(brick.begin() + 1, brick.end(), layout.brick);
}

void finish(Job& job, cubelet_report result, cubelet_report* report) {
  job.finish(result);
  if (report != nullptr) *report = result;
}

void finish_decoding(Job& job, uint64_t encoded_bytes, cubelet_report* report) {
  cubelet_report result{};
  result.encoded_bytes = encoded_bytes;
  finish(job, result, report);
}

DecodeIo through_callbacks(const cubelet_decode_io& io, const Layout& layout) {
  DecodeIo result;
  result.fetch = [&](const Box& brick, Bytes& storage) -> StoredBrick {
    cubelet_brick_form form = CUBELET_BRICK_ENCODED;
    size_t size = 0;
    check_callback(io.find_brick(io.user, brick.start.data(), &form, &size), "find_brick");
    if (form == CUBELET_BRICK_ABSENT) return {form, {}};
    check_stored_size(layout, size);
    storage.resize(size);
    check_callback(io.get_brick(io.user, brick.start.data(), storage.data(), size), "get_brick");
    return {form, storage};
  };
  if (io.write != nullptr) {
    result.write = [&](const Slab& dense) {
      const cubelet_box box = to_c(dense.box);
      check_callback(io.write(io.user, &box, dense.data), "write");
    };
  }
  if (io.damaged != nullptr) {
    result.damaged = [&](const Box& brick, const Error& error) {
      const cubelet_box box = to_c(brick);
      check_callback(io.damaged(io.user, &box, status_of(error.fault()), error.what()), "damaged");
    };
  }
  return result;
}

}  // namespace

const char* cubelet_last_message() { return last_message; }

const char* cubelet_version() { return CUBELET_VERSION; }

int cubelet_gpu_count() { return cuda::device_count(); }

cubelet_status cubelet_open(const char* device, int threads, uint64_t memory_bytes,
                            cubelet_context** context) {
  return guarded([&] {
    given(context, "context") = nullptr;
    *context = new cubelet_context(device != nullptr ? device : "auto", threads, memory_bytes);
  });
}

void cubelet_close(cubelet_context* context) {
  delete context;
  drop_spare_container();
}

cubelet_status cubelet_encode(cubelet_context* context, const void* values, cubelet_type type,
                              const uint64_t shape[3], const cubelet_settings* settings,
                              void** bytes, size_t* size, cubelet_report* report) {
  return guarded([&] {
    given(bytes, "bytes") = nullptr;
    given(size, "size") = 0;
    cubelet_layout plain{};
    plain.type = type;
    plain.shape[0] = 1;
    std::copy_n(&given(shape, "shape"), 3, plain.shape + 1);
    set_brick(given(context, "context"), plain);
    const Layout layout = checked_layout(plain);
    const Slab volume = given_values(values, layout);
    check_settings(given(settings, "settings"), layout.type);

    Job job(*context, encoding_work(layout, *settings), values);
    Source source(job, layout, volume);
    ContainerWriter writer(layout);
    const cubelet_report result =
        encode_volume(job, source, *settings, index_size_bytes(layout),
                      [&](const Box& box, Bytes&& brick) { writer.add(box, std::move(brick)); });
    ContainerBytes container = writer.finish(job);
    finish(job, result, report);
    *bytes = container.release();
    *size = result.encoded_bytes;
  });
}

cubelet_status cubelet_describe(const void* bytes, size_t size, cubelet_type* type,
                                uint64_t shape[3]) {
  return guarded([&] {
    const Layout layout = ContainerReader(given_bytes(bytes, size)).layout();
    given(type, "type") = static_cast<cubelet_type>(layout.type);
    std::copy_n(layout.whole.count.begin() + 1, 3, &given(shape, "shape"));
  });
}

cubelet_status cubelet_decode(cubelet_context* context, const void* bytes, size_t size,
                              void* values, size_t capacity_bytes, cubelet_report* report) {
  return guarded([&] {
    const ContainerReader container(given_bytes(bytes, size));
    const Layout& layout = container.layout();
    if (const uint64_t needed = layout.bytes(layout.whole.size()); needed > capacity_bytes) {
      throw Failure(CUBELET_INVALID_ARGUMENT, "the volume takes " + std::to_string(needed) +
                                                  " bytes, but there is room for " +
                                                  std::to_string(capacity_bytes));
    }
    const Slab volume = given_values(values, layout);
    DecodeIo io;
    io.volume = &volume;
    io.fetch = [&](const Box& box, Bytes&) {
      return StoredBrick{CUBELET_BRICK_ENCODED, container.brick(box)};
    };
    Job job(given(context, "context"), decoding_work(layout), values);
    decode_volume(job, layout, io);
    finish_decoding(job, size, report);
  });
}

void cubelet_free(void* bytes) { release_container(bytes); }

cubelet_status cubelet_choose_brick(const cubelet_context* context, cubelet_layout* layout) {
  return guarded([&] { set_brick(given(context, "context"), given(layout, "layout")); });
}

cubelet_status cubelet_encode_bricks(cubelet_context* context, const cubelet_layout* layout,
                                     const cubelet_settings* settings, const cubelet_encode_io* io,
                                     cubelet_report* report) {
  return guarded([&] {
    const Layout checked = checked_layout(given(layout, "layout"));
    check_settings(given(settings, "settings"), checked.type);
    check_argument(given(io, "io").read != nullptr && io->put_brick != nullptr,
                   "the read and put_brick callbacks are required");
    Job job(given(context, "context"), encoding_work(checked, *settings), nullptr, io->progress,
            io->user);
    Source source(job, checked, *io);
    const auto put = [&](const Box& box, Bytes&& brick) {
      check_callback(io->put_brick(io->user, box.start.data(), brick.data(), brick.size()),
                     "put_brick");
    };
    finish(job, encode_volume(job, source, *settings, 0, put), report);
  });
}

cubelet_status cubelet_decode_bricks(cubelet_context* context, const cubelet_layout* layout,
                                     const cubelet_box* region, const cubelet_decode_io* io,
                                     cubelet_report* report) {
  return guarded([&] {
    const Layout checked = checked_layout(given(layout, "layout"), region);
    check_argument(given(io, "io").find_brick != nullptr && io->get_brick != nullptr,
                   "the find_brick and get_brick callbacks are required");
    Job job(given(context, "context"), decoding_work(checked), nullptr, io->progress, io->user);
    finish_decoding(job, decode_volume(job, checked, through_callbacks(*io, checked)), report);
  });
}

cubelet_status cubelet_inspect_brick(const void* bytes, size_t size, cubelet_brick_info* info) {
  return guarded([&] {
    const auto counts = count_blocks_by_mode(given_bytes(bytes, size));
    given(info, "info").format_version = kFormatVersion;
    std::copy(counts.begin(), counts.end(), info->blocks_by_mode);
  });
}
