// Comparing a file with its original.
#pragma once

#include "app/jobs/array_difference.hpp"
#include "app/jobs/budget.hpp"
#include "app/jobs/outcome.hpp"
#include "app/jobs/pattern.hpp"

namespace cubelet::app {

struct CompareOptions {
  std::vector<Pattern> patterns{};
  std::vector<Real> fills{};
  // Everything counts, not numeric datasets alone, and values without a bound must be the same.
  // That is so anyway if either file is sealed.
  bool strict = false;
  bool may_be_empty = false;    // two files pass although nothing in them was compared
  std::string original_name{};  // for messages
  int threads = 1;
  uint64_t memory_bytes = uint64_t{1} << 30;
};

struct DatasetComparison {
  DatasetOutcome dataset;
  Difference difference;
  bool bounded = false;  // some bound applies, if only that of the same bits
  bool holds = true;

  [[nodiscard]] bool identical() const {
    return holds && difference.worst_error() == 0 && difference.missing_changed_count() == 0;
  }
};

struct Comparison {
  std::vector<DatasetComparison> datasets;  // the numeric ones
  std::vector<std::string> faults;          // they speak of the other file; any one fails it
  FileOutcome work;                         // has the devices
  bool is_strict = false;                   // as asked, or since a file is sealed
  uint64_t unread_count = 0;  // datasets whose values lie in other files, and were left there
};

// Where only `original` records a bound, the two are taken to be swapped.
Comparison compare_files(const Container& original, const Container& other,
                         const CompareOptions& options, const Codec& codec, Budget::Share& share,
                         const Observer& observer);

}  // namespace cubelet::app
