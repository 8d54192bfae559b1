#include "core/cluster/protocol.h"

#include <algorithm>

namespace pgp::cluster {

void write(Writer& to, const Survey& survey) {
  to.flag(survey.shape.ordered);
  to.flag(survey.shape.repeats);
  to.flag(survey.shape.parts_bound_the_count);
  to.number(survey.population);
  to.number(survey.skipped_rows);
  to.flag(survey.is_unnamed_sequence);
}

Survey read_survey(Reader& from) {
  return {
      {from.flag(), from.flag(), from.flag()}, from.number(UINT32_MAX), from.number(), from.flag()};
}

void write(Writer& to, const Search& search) {
  to.number(search.min_count);
  to.number(search.selection.min_size);
  to.number(search.selection.max_size);
  to.number(search.selection.top_k.value_or(0));
  to.flag(search.is_anchored);
  to.flag(search.may_give_up);
}

// Whatever the message holds, the result is a search that the SQL functions would accept.
Search read_search(Reader& from) {
  Search search;
  Selection& selection = search.selection;
  search.min_count = std::max<uint64_t>(from.number(INT64_MAX), 1);
  selection.min_size = std::max<uint32_t>(from.number(INT32_MAX), 1);
  selection.max_size = std::max<uint32_t>(from.number(UINT32_MAX), selection.min_size);
  if (const uint64_t top_k = from.number(INT64_MAX); top_k > 0) selection.top_k = top_k;
  search.is_anchored = from.flag();
  search.may_give_up = from.flag();
  return search;
}

void write_tally(Writer& to, const Pattern& pattern) {
  to.number(pattern.count);
  to.number(pattern.sequences);
}

Pattern read_tallied_pattern(Reader& from, size_t items) {
  return {from.pattern(items), from.number(), from.number()};
}

}  // namespace pgp::cluster
