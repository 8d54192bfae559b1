// What a coordinator can ask of a shard. A shard keeps nothing between requests but its cache.
//
// A request begins with the caller's styles, the settings that decide how values read and print,
// and then its kind.
//
//   request     after its kind          reply
//   kSurvey                             a Survey
//   kList       a LocalQuery                whether it ended; items; patterns with their tallies
//   kDescribe   items that the caller   whether the shard has any; then for each: its rank among
//               named, other items      them, and whether the shard has it; if so its count, its
//                                       spelling, and the caller's text for it if that differs
//   kCandidates    a LocalQuery, items         whether it ended; patterns of them with their
//   tallies,
//                                       by size and then codes
//   kCount      items, patterns         a tally for each
//
// Only the items that the caller named are written in its styles. The spelling of all others is the
// same on every server.
// A pattern's codes are positions in the items. A tally is a count and a number of sequences.
#pragma once

#include "core/mining/pattern_list.h"
#include "core/mining/thresholds.h"
#include "core/shards/wire.h"

namespace pgp::shards {

enum class Request { kSurvey, kList, kDescribe, kCandidates, kCount };

// How a family's patterns are built.
struct Shape {
  bool ordered = false;
  bool repeats = false;
  // Whether no part of a pattern is rarer than the whole. No prefix or suffix ever is.
  bool parts_bound_the_count = true;
};

struct Survey {
  Shape shape;
  uint64_t population = 0;  // the n of support
  uint64_t skipped_rows = 0;
  // Whether the rows are part of a sequence that has no name, and so spans the union.
  bool is_unnamed_sequence = false;
};

struct LocalQuery {
  uint64_t min_count = 1;
  Selection selection{};
  // Whether containing, starts_with and ends_with apply.
  bool is_anchored = true;
  // Whether too many patterns, or too little memory, is an answer and not an error.
  bool may_give_up = false;
};

void write(Writer& to, const Survey& survey);
Survey read_survey(Reader& from);

void write(Writer& to, const LocalQuery& query);
LocalQuery read_local_query(Reader& from);

void write_tally(Writer& to, const Pattern& pattern);
Pattern read_tallied_pattern(Reader& from, size_t items);

}  // namespace pgp::shards
