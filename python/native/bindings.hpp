// The parts of the module `cubelet._native`. cubelet/_native.pyi describes them.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/bytes.hpp"
#include "base/request.hpp"

namespace cubelet::python {

namespace nb = nanobind;

// Bytes in host or GPU memory.
using ByteArray = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig>;

inline ByteSpan span_of(const ByteArray& buffer) {
  return std::as_bytes(std::span(buffer.data(), buffer.size()));
}

inline nb::bytes to_python(ByteSpan bytes) { return nb::bytes(bytes.data(), bytes.size()); }

template <class Action>
auto without_gil(const Action& action) {
  const nb::gil_scoped_release released;
  return action();
}

void bind_arrays(nb::module_& module);
void bind_chunks(nb::module_& module);

}  // namespace cubelet::python
