#include "formats/io/salvage.hpp"

#include <algorithm>

#include "formats/io/failure.hpp"
#include "formats/io/watch.hpp"

namespace cubelet {
namespace {

// One damaged heap can serve any number of strings.
constexpr size_t kCrashesBeforeHeaps = 2;
constexpr size_t kCrashesBeforeExtras = 4;

// Makes a place the innermost one while it lives.
class Entered {
 public:
  Entered(std::string& current, const std::string& place)
      : current_(current), outer_size_(current.size()) {
    current += place + ": ";
    Watch::set_part_at_risk(part());
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;
  ~Entered() {
    current_.resize(outer_size_);
    Watch::set_part_at_risk(part());
  }

  [[nodiscard]] uint64_t part() const {
    return current_.empty() ? 0 : std::hash<std::string>()(current_);
  }

 private:
  std::string& current_;
  size_t outer_size_;
};

}  // namespace

bool Salvage::attempt(const std::string& place, const std::function<void()>& action) {
  if (!enabled_) {
    within(place, action);
    return true;
  }
  const Entered entered(place_, place);
  try {
    if (std::ranges::count(crashes_, entered.part()) > 0) {
      throw Failure("libhdf5 crashed or stalled on it");
    }
    action();
    return true;
  } catch (const Error& failure) {
    if (failure.fault() == Fault::kCannotWrite) throw;
    note(fmt::format("lost: {}{}", place_, failure.what()));
  } catch (const std::bad_alloc&) {
    note(fmt::format("lost: {}it does not fit in memory", place_));
  }
  return false;
}

void Salvage::admit_extra(bool on_heap) const {
  if (crashes_.size() >= (on_heap ? kCrashesBeforeHeaps : kCrashesBeforeExtras)) {
    throw Failure("it is not tried, since libhdf5 keeps crashing or stalling on this file");
  }
}

void Salvage::note(const std::string& loss) {
  if (std::ranges::count(losses_, loss) == 0) losses_.push_back(loss);
}

}  // namespace cubelet
