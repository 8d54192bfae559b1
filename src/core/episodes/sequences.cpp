#include "core/episodes/sequences.h"

#include <algorithm>

#include "core/episodes/explosion.h"
#include "core/episodes/maximal_filter.h"
#include "core/exec/loops.h"

namespace pgp::episodes {
namespace {

// The sequences that have all the items, of which there must be some.
Buffer<Code> sequences_with(Call& call, const Timeline& timeline, std::span<const Code> items) {
  Buffer<Code> sequences;
  if (items.back() >= timeline.types()) return sequences;
  sequences = iota_buffer<Code>(call, timeline.sequences());
  for (const Code item : items) {
    const std::span<const Row> rows = timeline.rows_of(item);
    size_t kept = 0;
    Row place = 0;
    for (const Code sequence : sequences) {
      call.check();
      place = gallop(place, rows.size(),
                     [&](Row i) { return rows[i] >= timeline.sequence_begin[sequence]; });
      if (place < rows.size() && rows[place] < timeline.sequence_begin[sequence + 1])
        sequences[kept++] = sequence;
    }
    sequences.resize(kept);
  }
  return sequences;
}

// Only the sequences with all required items bear on the result. Without the others there is less
// to count, and more prefixes are dead ends.
std::optional<Timeline> relevant_part(Call& call, const Timeline& timeline,
                                      const SequenceRequest& request) {
  if (request.containing.empty()) return std::nullopt;
  const Buffer<Code> sequences = sequences_with(call, timeline, request.containing);
  const size_t most = request.kind == Kind::kAll ? timeline.sequences() / 2 : timeline.sequences();
  if (sequences.size() >= most) return std::nullopt;
  return part_of(call, timeline, sequences);
}

void find_patterns(Search& search, FunctionRef<void(const PatternList&)> found) {
  if (search.kind() == Kind::kMaximal) {
    // The commonest patterns are seldom maximal, so top_k could not raise the threshold by much.
    MaximalFilter filter(search, found);
    search_by_levels(search, 0, [&](const PatternList& patterns) { filter.add(patterns); });
    filter.finish();
  } else if (search.request().selection.top_k) {
    found(search_best_first(search));
  } else if (search.kind() == Kind::kClosed) {
    search_by_levels(search, 0,
                     [&](const PatternList& patterns) { found(search.closed_of(patterns)); });
  } else {
    if (search.required().empty()) {
      search.check_limit(fewest_results(search.call(), search.view().log(), search.request()));
    }
    search_by_levels(search, 0, found);
  }
}

}  // namespace

PatternList mine_sequences(Call& call, Processors<Processor>& processors, const EventLog& log,
                           const SequenceRequest& request) {
  MiningRequest as_episodes;
  as_episodes.counting = {request.limits, Frequency::kSequences};
  as_episodes.thresholds.min_count = request.thresholds.least_count(log.timeline().sequences());
  as_episodes.selection = request.selection;
  std::optional<EventLog> part;
  if (auto timeline = relevant_part(call, log.timeline(), request))
    part.emplace(std::move(*timeline));
  Search search(call, processors, part ? *part : log, as_episodes,
                SequenceOptions{request.kind, request.containing});

  const uint64_t top_k = request.selection.top_k.value_or(UINT64_MAX);
  const Code types = log.timeline().types();
  PatternList results;
  Buffer<Code> codes;
  find_patterns(search, [&](const PatternList& found) {
    search.check_limit(std::min<uint64_t>(results.size() + found.size(), top_k));
    for (size_t i = 0; i < found.size(); ++i) {
      call.check();
      codes.clear();
      for (const Code code : found[i].codes)
        codes.push_back(joins(code) ? event_of(code) : types + code);
      results.add({codes, found[i].count});
    }
  });
  call.begin_phase("sorting results");
  results.sort(call);
  results.keep_first(top_k);
  return results;
}

}  // namespace pgp::episodes
