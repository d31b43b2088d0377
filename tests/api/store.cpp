#include "api/store.hpp"

#include <algorithm>
#include <cstring>

namespace api_test {
namespace {

Store& self(void* user) { return *static_cast<Store*>(user); }
Corner corner_of(const uint64_t* at) { return {at[0], at[1], at[2], at[3]}; }

int record_progress(void* user, double fraction) {
  self(user).progress.push_back(fraction);
  return self(user).hook("progress");
}

}  // namespace

void for_each_row(const cubelet_box& box, const std::function<void(const Corner&)>& visit) {
  for (uint64_t row = 0; row < box.count[0] * box.count[1] * box.count[2]; ++row) {
    const uint64_t plane = row / box.count[2];
    visit({box.start[0] + plane / box.count[1], box.start[1] + plane % box.count[1],
           box.start[2] + row % box.count[2], box.start[3]});
  }
}

Store::Store(Volume volume, Extent brick, uint64_t stack)
    : original(std::move(volume)),
      layout{original.type,
             {stack, original.shape[0] / stack, original.shape[1], original.shape[2]},
             {1, brick[0], brick[1], brick[2]},
             {1, 1, 1, 1},
             0,
             0} {}

void Store::forget() {
  boxes.clear();
  corners.clear();
  damaged.clear();
  progress.clear();
  values_read = 0;
}

int Store::transfer(const cubelet_box& box, void* values, bool reading) {
  const uint64_t row_bytes = box.count[3] * size_of(layout.type);
  auto* row = static_cast<std::byte*>(values);
  for_each_row(box, [&](const Corner& at) {
    uint64_t index = 0;
    for (int axis = 0; axis < 4; ++axis) index = index * layout.shape[axis] + at[axis];
    std::byte* stored = &(reading ? original : decoded).bytes.at(index * size_of(layout.type));
    std::memcpy(reading ? row : stored, reading ? stored : row, row_bytes);
    row += row_bytes;
  });
  {
    const std::lock_guard lock(mutex_);
    boxes.push_back(box);
    if (reading) values_read += box.count[0] * box.count[1] * box.count[2] * box.count[3];
  }
  return hook(reading ? "read" : "write");
}

cubelet_status Store::encode(cubelet_context* context, const cubelet_settings& settings) {
  forget();
  bricks.clear();
  cubelet_encode_io io{};
  io.user = this;
  io.read = [](void* user, const cubelet_box* box, void* values) {
    return self(user).transfer(*box, values, true);
  };
  io.put_brick = [](void* user, const uint64_t* at, const void* bytes, size_t size) {
    const auto* first = static_cast<const std::byte*>(bytes);
    self(user).bricks[corner_of(at)].assign(first, first + size);
    self(user).corners.push_back(corner_of(at));
    return self(user).hook("put_brick");
  };
  io.has_brick = [](void* user, const uint64_t* at) {
    return self(user).unwritten.contains(corner_of(at)) ? 0 : 1;
  };
  io.progress = record_progress;
  cubelet_options options{sizeof options,
                          settings.kind,
                          settings.fast,
                          settings.value,
                          0,
                          settings.fill_count,
                          {},
                          0,
                          0};
  std::ranges::copy(settings.fill_bits, options.fill_bits);
  return cubelet_encode_bricks(context, &layout, &options, &io, &report);
}

cubelet_status Store::decode(cubelet_context* context, const cubelet_box* region) {
  forget();
  decoded = {
      layout.type, {layout.shape[0] * layout.shape[1], layout.shape[2], layout.shape[3]}, {}};
  decoded.bytes.resize(decoded.count() * size_of(layout.type));
  cubelet_decode_io io{};
  io.user = this;
  io.find_brick = [](void* user, const uint64_t* at, cubelet_brick_form* form, size_t* size) {
    const Store& store = self(user);
    const auto brick = store.bricks.find(corner_of(at));
    *form = store.plain.contains(corner_of(at)) ? CUBELET_BRICK_PLAIN : CUBELET_BRICK_ENCODED;
    if (brick == store.bricks.end()) *form = CUBELET_BRICK_ABSENT;
    *size = brick == store.bricks.end() ? 0 : brick->second.size();
    return store.hook("find_brick");
  };
  io.get_brick = [](void* user, const uint64_t* at, void* bytes, size_t size) {
    Store& store = self(user);
    std::copy_n(store.bricks.at(corner_of(at)).begin(), size, static_cast<std::byte*>(bytes));
    const std::lock_guard lock(store.mutex_);
    store.corners.push_back(corner_of(at));
    return store.hook("get_brick");
  };
  io.write = [](void* user, const cubelet_box* box, void* values) {
    return self(user).transfer(*box, values, false);
  };
  if (salvage) {
    io.damaged = [](void* user, const cubelet_box* box, cubelet_status, const char*) {
      self(user).damaged.push_back(corner_of(box->start));
      return 0;
    };
  }
  io.progress = record_progress;
  return cubelet_decode_bricks(context, &layout, region, &io, &report);
}

}  // namespace api_test
