// Decoded rows, in the one form in which every input reaches the engine.
//
// Rows of baskets, events and series are flattened into entries: one for each item, event or point.
// Each column that the input has holds a value for every entry, but the key, which is run-length
// encoded. Rows of features go into a FeatureTable, which is a set of columns too.
//
// Keys, items and other values that only PostgreSQL can compare travel as numbers: their positions
// in a list of the column's distinct values. The Build job of each input gives their final codes.
#pragma once

#include <string_view>

#include "core/episodes/timeline.h"
#include "core/itemsets/baskets.h"
#include "core/match/feature_table.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

using TablePointer = std::shared_ptr<match::FeatureTable>;
// A key, and how many consecutive entries have it.
using itemsets::Run;

// Which list of values numbers which column. Nominal features have the lists from kOtherList on.
inline constexpr size_t kKeyList = 0;    // keys or ids
inline constexpr size_t kItemList = 1;   // items or labels
inline constexpr size_t kOtherList = 2;  // the long rests of times, or the consequents of rules

struct Columns {
  Buffer<Run> runs{};
  Buffer<Code> items{};
  Buffer<int64_t> times{};
  Buffer<int64_t> tiebreaks{};
  Buffer<double> numbers{};               // for each entry, one for each channel
  Buffer<episodes::RoundedTime> rests{};  // for the entries whose times were rounded
  size_t times_in_millionths = 0;         // how many of the first; see TimeRecoding
  bool joins_runs = false;                // if not, each row has a run of its own
  TablePointer features{};                // null unless the rows are features
};

// Values of one column as bytes, which the engine can tell apart but not order.
struct ValueImages {
  size_t size() const { return ends.size(); }
  std::string_view operator[](size_t index) const {
    return {bytes.data() + (index == 0 ? 0 : ends[index - 1]), bytes.data() + ends[index]};
  }
  void push_back(std::string_view image) {
    bytes.append(image);
    ends.push_back(bytes.size());
  }

  Buffer<char> bytes;
  Buffer<size_t> ends;
};

// What is known of an input's times only when the last has been read.
struct TimeRecoding {
  // From here on, the rest of a Time is this constant plus the number of a listed text.
  static constexpr uint64_t kListedRest = 1'000'000'000'000'000'000;

  // Whether a time was too large to count in millionths, so that all must count in whole units.
  bool counts_units = false;
  Buffer<Code> rest_codes{};  // for each number of a listed rest
};

// Calls visit(entry, its key, its position in its run) on threads. Requires that the runs hold just
// so many entries.
template <class Visit>
void for_each_entry(Call& call, std::span<const Run> runs, size_t entries, const Visit& visit) {
  constexpr size_t kGrain = 1 << 17;
  struct RunStart {
    size_t run;
    size_t entry;
  };
  Buffer<RunStart> starts;  // of the run in which each chunk of entries begins
  size_t total = 0;
  for (size_t run = 0; run < runs.size(); ++run) {
    if (run % kGrain == 0) call.check();
    const size_t first = std::exchange(total, total + runs[run].items);
    require(total <= entries);
    while (starts.size() * kGrain < total) starts.push_back({run, first});
  }
  require(total == entries);
  call.parallel_ranges(entries, kGrain, [&](size_t begin, size_t end, unsigned) {
    RunStart start = starts[begin / kGrain];
    for (size_t entry = begin; entry < end; ++entry) {
      while (entry - start.entry >= runs[start.run].items) start.entry += runs[start.run++].items;
      visit(entry, runs[start.run].basket, entry - start.entry);
    }
  });
}

// Requires that `codes` has one for the number.
inline Code code_of(std::span<const Code> codes, size_t number) {
  require(number < codes.size());
  return codes[number];
}

}  // namespace pgp::engine
