// A suite whose tests decode on the CPU, and on a GPU if there is one.
#pragma once

#include "api/support.hpp"
#include "conformance/golden.hpp"
#include "cpu/cpu_device.hpp"
#include "cuda/cuda_device.hpp"

namespace conformance {

class EachDevice : public api_test::OnEachDevice {
 protected:
  std::string by_device(const Bytes& brick) {
    if (!device_) {
      device_ = GetParam() == "cpu" ? cubelet::cpu::open_device() : cubelet::cuda::open_device(0);
      coder_ = device_->make_coder();
    }
    return by_coder(*device_, *coder_, brick);
  }

 private:
  std::unique_ptr<cubelet::Device> device_;
  std::unique_ptr<cubelet::Coder> coder_;
};

}  // namespace conformance
