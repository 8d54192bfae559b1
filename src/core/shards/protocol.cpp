#include "core/shards/protocol.h"

#include <algorithm>
#include <utility>

namespace pgp::shards {

Header read_header(Reader& from) { return {from.items(), std::string(from.text())}; }

void write(Writer& to, const Survey& survey) {
  to.flag(survey.shape.ordered);
  to.flag(survey.shape.repeats);
  to.flag(survey.shape.parts_bound_the_count);
  to.number(survey.population);
  to.number(survey.skipped_rows);
  to.flag(survey.is_unnamed_sequence);
  to.number(survey.key_count);
  to.text(survey.hash_method);
  to.text(survey.state);
}

Survey read_survey(Reader& from) {
  return {{from.flag(), from.flag(), from.flag()},
          from.number(UINT32_MAX),
          from.number(),
          from.flag(),
          from.number(UINT32_MAX),
          std::string(from.text()),
          std::string(from.text())};
}

void write(Writer& to, const LocalQuery& query) {
  to.number(query.min_count);
  to.number(query.selection.min_size);
  to.number(query.selection.max_size);
  to.number(query.selection.top_k.value_or(0));
  to.flag(query.is_anchored);
  to.flag(query.may_give_up);
}

// Whatever the message holds, the result is a query that the SQL functions would accept.
LocalQuery read_local_query(Reader& from) {
  LocalQuery query;
  Selection& selection = query.selection;
  query.min_count = std::max<uint64_t>(from.number(INT64_MAX), 1);
  selection.min_size = std::max<uint32_t>(from.number(INT32_MAX), 1);
  selection.max_size = std::max<uint32_t>(from.number(UINT32_MAX), selection.min_size);
  if (const uint64_t top_k = from.number(INT64_MAX); top_k > 0) selection.top_k = top_k;
  query.is_anchored = from.flag();
  query.may_give_up = from.flag();
  return query;
}

void write_hashes(Writer& to, std::span<const uint64_t> hashes) {
  uint64_t previous = 0;
  for (const uint64_t hash : hashes) to.number(hash - std::exchange(previous, hash));
}

void write_tally(Writer& to, const Pattern& pattern) {
  to.number(pattern.count);
  to.number(pattern.sequences);
}

Pattern read_tallied_pattern(Reader& from, size_t items) {
  return {from.pattern(items), from.number(), from.number()};
}

}  // namespace pgp::shards
