// A stack of volumes and its bricks behind the C API's callbacks, as a file would be.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "api/support.hpp"

namespace api_test {

using Corner = std::array<uint64_t, 4>;

struct Store {
  // The volume's first axis is cut into `stack` volumes.
  Store(Volume volume, Extent brick, uint64_t stack = 1);

  cubelet_status encode(cubelet_context* context, const cubelet_settings& settings);
  // Writes into `decoded`, which starts as zeros.
  cubelet_status decode(cubelet_context* context, const cubelet_box* region = nullptr);

  Volume original;
  Volume decoded;
  cubelet_layout layout{};
  std::map<Corner, Buffer> bricks;
  std::set<Corner> unwritten;
  std::set<Corner> plain;
  bool salvage = false;
  // Runs in each callback, which returns what it does.
  std::function<int(std::string_view callback)> hook = [](std::string_view) { return 0; };

  // What the last call did.
  cubelet_result report{sizeof report, 0, 0, 0, {}, {}};
  std::vector<cubelet_box> boxes;  // read or written
  std::vector<Corner> corners;     // put or fetched
  std::vector<Corner> damaged;
  std::vector<double> progress;
  uint64_t values_read = 0;

 private:
  void forget();
  int transfer(const cubelet_box& box, void* values, bool reading);

  std::mutex mutex_;
};

// Calls `visit` with the first value of each row of a box.
void for_each_row(const cubelet_box& box, const std::function<void(const Corner&)>& visit);

}  // namespace api_test
