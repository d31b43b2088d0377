// Values as they lie in memory, for another process that runs the same build.
#pragma once

#include <algorithm>
#include <type_traits>

#include "bitstream/bytes.hpp"

namespace cubelet::pipeline {

template <class T>
concept Flat = std::is_trivially_copyable_v<T>;

// One function that names a message's parts serves both of these, as `wire(one, other)`.
class WireWriter {
 public:
  template <class... Parts>
  void operator()(const Parts&... parts) {
    (put(parts), ...);
  }

  Bytes bytes;

 private:
  template <Flat T>
  void put(const T& value) {
    put_bytes(bytes, std::as_bytes(std::span(&value, 1)));
  }
  template <class List>
  requires(!Flat<List> && Flat<typename List::value_type>) void put(const List& list) {
    put(uint64_t{list.size()});
    put_bytes(bytes, std::as_bytes(std::span(list)));
  }
};

// Throws Error (kBadInput) rather than read past its end.
class WireReader {
 public:
  explicit WireReader(ByteSpan bytes) : rest_(bytes) {}

  template <class... Parts>
  void operator()(Parts&... parts) {
    (get(parts), ...);
  }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  ByteSpan take(uint64_t count, size_t size_bytes) {
    if (count > rest_.size() / size_bytes) {
      throw Error(Fault::kBadInput, "a message from another process is cut short");
    }
    const ByteSpan first = rest_.first(count * size_bytes);
    rest_ = rest_.subspan(first.size());
    return first;
  }
  template <Flat T>
  void get(T& value) {
    std::ranges::copy(take(1, sizeof value), reinterpret_cast<std::byte*>(&value));
  }
  template <class List>
  requires(!Flat<List> && Flat<typename List::value_type>) void get(List& list) {
    uint64_t count = 0;
    get(count);
    const ByteSpan bytes = take(count, sizeof(typename List::value_type));
    list.resize(count);
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(list.data()));
  }

  ByteSpan rest_;
};

}  // namespace cubelet::pipeline
