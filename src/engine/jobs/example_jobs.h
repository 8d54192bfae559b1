// Putting a table of features together from the slices that a backend decodes.
#pragma once

#include "engine/jobs/job.h"

namespace pgp::engine {

using TablePointer = std::shared_ptr<match::FeatureTable>;

// Missing numbers for every row, before the number at `place`: a column of arrays that was all
// NULL.
struct Gap {
  size_t place = 0;
  size_t added = 0;

  void insert_into(Call& call, match::FeatureTable& table) const;
};

struct AppendExamples {
  void run(Task& task);

  TablePointer rows;
};

struct WidenExamples {
  void run(Task& task) const;

  Gap gap;
};

// Lets parallel workers append rows too, until there are `allowance` bytes. Returns their ticket.
struct OpenFeed {
  uint64_t run(Task& task) const;

  size_t allowance = 0;
  size_t expected_bytes = 0;
};

// Returns whether more rows are welcome. If the feed has ended, these are lost.
struct FeedExamples {
  bool run(Session& session);

  uint64_t ticket = 0;
  TablePointer rows;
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
