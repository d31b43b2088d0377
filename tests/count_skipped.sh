#!/usr/bin/env bash
# Says in one line how many tests CTest's last run in a build folder skipped, and why.
set -euo pipefail

awk '
  function add(reason, count) {
    if (!(reason in counts)) reasons[++kinds] = reason
    counts[reason] += count
    total += count
  }
  # GoogleTest gives the reason on the line after the place.
  after_place { add($0, 1); after_place = 0 }
  /^[^ ]+:[0-9]+: Skipped$/ { after_place = 1 }
  # pytest -rs: "SKIPPED [2] test_a.py:10: reason"
  /^SKIPPED \[[0-9]+\] / {
    count = substr($2, 2) + 0
    sub(/^SKIPPED \[[0-9]+\] [^ ]+ /, "")
    add($0, count)
  }
  END {
    printf "%d %s skipped", total, total == 1 ? "test was" : "tests were"
    for (i = 1; i <= kinds; ++i) printf "%s %d (%s)", i == 1 ? ":" : ",", counts[reasons[i]], reasons[i]
    print ""
  }
' "$1/Testing/Temporary/LastTest.log"
