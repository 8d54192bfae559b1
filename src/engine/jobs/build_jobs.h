// The jobs that make each family's input from columns.
//
// Each brings the leader's last slice, so that a small input takes one job, and the code for each
// number in the columns. Only a backend can order values or find that two spellings are equal.
#pragma once

#include "core/series/coverage.h"
#include "core/series/series_set.h"
#include "engine/jobs/input_builder.h"

namespace pgp::engine {

struct BuildBaskets {
  Built run(Task& task);

  Columns last;
  size_t baskets = 0;
  Buffer<Code> basket_groups{};  // each key's basket, unless that is the key itself
  size_t item_count = 0;
  Buffer<Code> item_codes{};
};

struct BuildLog {
  struct Result {
    Built log;
    size_t sequences = 0;
    bool has_merged_times = false;  // by rounding
    // These two are set under `rows_are_sequences`.
    std::optional<Code> repeated_key{};  // if there is one, nothing is built
    Buffer<Code> sequence_of_key{};      // kNoCode for a sequence without events
  };

  Result run(Task& task);

  Columns last;
  size_t sequences = 0;
  Buffer<Code> sequence_groups{};  // each key's sequence, unless that is the key itself
  size_t types = 0;
  Buffer<Code> event_codes{};
  TimeRecoding times{};
  // Each row is a whole sequence. The log leaves out those without events.
  bool rows_are_sequences = false;
};

// Without times, each run is a series whose points count from 1.
struct BuildSeries {
  struct Result {
    // A point that shares its series and time with another. Then nothing is built.
    std::optional<series::Point> repeated;
    bool has_rounded_times = false;
    Built set{};
    size_t longest = 0;
    double largest_magnitude = 0;
    Buffer<series::LengthTally> lengths{};
  };

  Result run(Task& task);

  Columns last;
  size_t series = 0;
  Buffer<Code> series_codes{};
  TimeRecoding times{};
  size_t channels = 1;  // the numbers of each entry
};

struct BuildFeatures {
  Built run(Task& task);

  Columns last;                // its table has the final number types and cardinalities
  Buffer<Code> id_codes{};     // empty to leave the ids as they are
  Buffer<Code> label_codes{};  // likewise
  std::vector<Buffer<Code>> nominal_codes{};
};

// Widens the rows of features that have been appended so far.
struct WidenFeatures {
  void run(Task& task) const { task.builder<InputBuilder>()->features.widen(task.call(), gap); }

  Gap gap;
};

// Before any rows of features: those beyond the first `kept_bytes` are to be searched and dropped.
struct StreamFeatures {
  void run(Task& task) {
    task.builder<InputBuilder>()->features.begin_stream(std::move(query), kept_bytes);
  }

  match::PatternQuery query;
  size_t kept_bytes = 0;
};

struct TakeMatches {
  StreamedMatches run(Task& task) const;
};

}  // namespace pgp::engine
