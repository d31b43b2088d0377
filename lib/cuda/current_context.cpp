#include "cuda/current_context.hpp"

#include <dlfcn.h>

#include <atomic>

#include "cuda/runtime.hpp"

namespace cubelet::cuda {
namespace {

// Null unless the driver is loaded. Nothing links it, so that the program starts without one.
template <class Function>
Function* driver_function(const char* name) {
  const std::unique_ptr<void, Release<dlclose>> driver(
      dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
  return driver ? reinterpret_cast<Function*>(dlsym(driver.get(), name)) : nullptr;
}

// The runtime's cudaGetDevice will not do: it says 0 for no context, and knows only primary ones.
void* current_context() {
  static const auto get = driver_function<int(void**)>("cuCtxGetCurrent");
  void* context = nullptr;
  return get != nullptr && get(&context) == 0 ? context : nullptr;
}

}  // namespace

bool is_driver_loaded() {
  static std::atomic<bool> is_loaded = false;
  return is_loaded || (is_loaded = driver_function<int(unsigned)>("cuInit") != nullptr);
}

KeptContext::KeptContext() noexcept : previous_(current_context()) {}

KeptContext::~KeptContext() {
  static const auto set = driver_function<int(void*)>("cuCtxSetCurrent");
  if (set != nullptr && current_context() != previous_) set(previous_);
}

OnDevice::OnDevice(int index) { check(cudaSetDevice(index)); }

OnDevice::OnDevice(int index, std::nothrow_t /*tag*/) noexcept { cudaSetDevice(index); }

}  // namespace cubelet::cuda
