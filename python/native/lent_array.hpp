// Arrays that Python lends, through DLPack or the buffer protocol, as the library sees them.
#pragma once

#include "formats/encoded/array_envelope.hpp"
#include "python/native/bindings.hpp"

namespace cubelet::python {

nb::dlpack::dtype dtype_of(Type type, ValueKind kind);

// It keeps the array alive, so that a call has to ask its owner for it only once.
class LentArray {
 public:
  // Throws TypeError for values that cannot be coded.
  explicit LentArray(nb::ndarray<nb::ro> array);

  Type type;
  ValueKind kind;
  Dims shape;

  // By its own axes, and then that of any complex parts.
  [[nodiscard]] ArrayView view() const;
  // In its coded shape. Nothing if the axes that have to be joined are not evenly spaced.
  [[nodiscard]] std::optional<ArrayView> coded_view() const;

 private:
  nb::ndarray<nb::ro> array_;
};

}  // namespace cubelet::python
