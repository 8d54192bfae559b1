// Putting a table of features together from the slices that a backend decodes.
#pragma once

#include "engine/jobs/feed.h"
#include "engine/jobs/pattern_stream.h"

namespace pgp::engine {

using TablePointer = std::shared_ptr<match::FeatureTable>;

// Missing numbers for every row, before the number at `place`: a column of arrays that was all
// NULL.
struct Gap {
  size_t place = 0;
  size_t added = 0;

  void insert_into(Call& call, match::FeatureTable& table) const {
    require(place <= table.width && added <= match::kMaxFeatures &&
            table.width <= match::kMaxFeatures);
    table.insert_missing(call, place, added);
  }
};

struct AppendExamples {
  void run(Task& task);

  TablePointer rows;
};

struct WidenExamples {
  void run(Task& task) const;

  Gap gap;
};

// Lets parallel workers append rows too. Returns their ticket.
struct OpenExampleFeed {
  uint64_t run(Task& task) const;

  size_t expected_rows = 0;
  // The listed columns, in this order.
  bool lists_ids = false;
  bool lists_labels = false;
  uint32_t nominals = 0;
};

struct FeedExamples {
  bool run(Session& session);

  FeedHead head;
  TablePointer rows;
};

// Before any rows: those beyond the first `kept_bytes` are to be searched and dropped.
struct StreamExamples {
  void run(Task& task);

  match::PatternQuery query;
  size_t kept_bytes = 0;
};

struct TakeMatches {
  StreamedMatches run(Task& task) const;
};

// Ids, labels and nominal values came as numbers in order of appearance. These give their codes.
struct BuildExamples {
  Built run(Task& task);

  TablePointer last_rows;    // with the final number types and cardinalities
  Buffer<Code> id_codes;     // empty to leave the ids as they are
  Buffer<Code> label_codes;  // likewise
  std::vector<Buffer<Code>> nominal_codes;
};

}  // namespace pgp::engine
