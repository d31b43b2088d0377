// Values as they lie in memory, for another process that runs the same build.
#pragma once

#include <optional>
#include <tuple>

#include "base/bytes.hpp"

namespace cubelet {

// A struct that holds lists or texts names its members, as
// `static auto parts(auto& self) { return std::tie(self.one, self.other); }`.
template <class T>
concept HasParts = requires(T& value) {
  T::parts(value);
};
template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept Flat = std::is_trivially_copyable_v<T> && !Optional<T> && !std::same_as<T, bool>;

template <class T>
void put_on_wire(Bytes& bytes, const T& value) {
  if constexpr (HasParts<T>) {
    std::apply([&](const auto&... parts) { (put_on_wire(bytes, parts), ...); }, T::parts(value));
  } else if constexpr (Flat<T> || std::same_as<T, bool>) {
    bytes.resize(bytes.size() + sizeof value);
    std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
  } else if constexpr (Optional<T>) {
    put_on_wire(bytes, value.has_value());
    if (value) put_on_wire(bytes, *value);
  } else {
    put_on_wire(bytes, uint64_t{value.size()});
    if constexpr (Flat<typename T::value_type>)
      return put_bytes(bytes, std::as_bytes(std::span(value)));
    for (const auto& item : value) put_on_wire(bytes, item);
  }
}

template <class... Parts>
Bytes to_wire(const Parts&... parts) {
  Bytes bytes;
  (put_on_wire(bytes, parts), ...);
  return bytes;
}

// Throws Error (kBadInput) rather than read past its end.
class WireReader {
 public:
  explicit WireReader(ByteSpan bytes) : rest_(bytes) {}

  template <class T>
  T take() {
    T value{};
    get(value);
    return value;
  }

 private:
  ByteSpan cut(uint64_t count, size_t size_bytes) {
    if (count > rest_.size() / size_bytes) {
      throw Error(Fault::kBadInput, "a message from another process is cut short");
    }
    const ByteSpan first = rest_.first(count * size_bytes);
    rest_ = rest_.subspan(first.size());
    return first;
  }

  template <class T>
  void get(T& value) {
    if constexpr (HasParts<T>) {
      std::apply([&](auto&... parts) { (get(parts), ...); }, T::parts(value));
    } else if constexpr (Flat<T>) {
      std::ranges::copy(cut(1, sizeof value), reinterpret_cast<std::byte*>(&value));
    } else if constexpr (std::same_as<T, bool>) {
      value = take<uint8_t>() != 0;
    } else if constexpr (Optional<T>) {
      if (take<bool>()) get(value.emplace());
    } else if constexpr (Flat<typename T::value_type>) {
      const ByteSpan bytes = cut(take<uint64_t>(), sizeof(typename T::value_type));
      value.resize(bytes.size() / sizeof(typename T::value_type));
      std::ranges::copy(bytes, reinterpret_cast<std::byte*>(value.data()));
    } else {
      for (auto left = take<uint64_t>(); left > 0; --left) get(value.emplace_back());
    }
  }

  ByteSpan rest_;
};

}  // namespace cubelet
