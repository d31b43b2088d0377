#include "api/cubelet.hpp"
#include "python/native/bindings.hpp"

namespace cubelet::python {
namespace {

// Its name in cubelet.errors.
const char* exception_for(Fault fault) {
  switch (fault) {
    case Fault::kInvalidArgument:
    case Fault::kOutOfReach:
      return "ArgumentError";
    case Fault::kDamaged:
      return "DamagedError";
    case Fault::kNewerFormat:
      return "NewerFormatError";
    case Fault::kNoDevice:
    case Fault::kDeviceMemory:
    case Fault::kDeviceFailure:
      return "DeviceError";
    default:
      return "Error";
  }
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object kind =
        nb::module_::import_("cubelet.errors").attr(exception_for(error.fault()));
    PyErr_SetString(kind.ptr(), error.what());
  }
}

void bind(nb::module_& module) {
  // Daemon threads of Zarr and Dask hold objects when the interpreter ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.def("version", version);
  module.def("gpu_count", gpu_count, nb::call_guard<nb::gil_scoped_release>());
  nb::class_<Bound>(module, "Bound")
      .def("__init__", [](Bound* self, const std::string& kind, double value) {
        const Bound bound{bound_kind_named(kind).value(), value};
        check_request({bound}, Type::kF64);
        new (self) Bound(bound);
      });
  nb::enum_<Speed>(module, "Speed")
      .value("DEFAULT", Speed::kDefault)
      .value("FAST", Speed::kFast)
      .value("TURBO", Speed::kTurbo);
  bind_arrays(module);
  bind_chunks(module);
}

}  // namespace
}  // namespace cubelet::python

NB_MODULE(_native, module) { cubelet::python::bind(module); }
