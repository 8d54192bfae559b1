#include "core/episodes/sequences.h"

#include <algorithm>
#include <atomic>

#include "core/episodes/explosion.h"
#include "core/exec/loops.h"

namespace pgp::episodes {
namespace {

// Picks the maximal patterns from the levels of a search. Most others are part of a pattern of the
// next level, and only those that are not may need a look at the log.
class MaximalFilter {
 public:
  MaximalFilter(Search& search, FunctionRef<void(const PatternList&)> found)
      : search_(search), call_(search.call()), found_(found) {}

  // Some patterns of one size, in the order of the search.
  void add(const PatternList& patterns) {
    if (!longer_.empty() && patterns[0].codes.size() > longer_[0].codes.size()) end_level();
    call_.parallel_ranges(patterns.size(), 1024, [&](size_t first, size_t last, unsigned) {
      Buffer<Code> part;
      for (size_t i = first; i < last; ++i) strike_parts(patterns[i].codes, part);
    });
    longer_.append(patterns);
  }

  void finish() {
    end_level();
    end_level();
  }

 private:
  void strike_parts(std::span<const Code> pattern, Buffer<Code>& part) {
    for (size_t left_out = 0; left_out < pattern.size(); ++left_out) {
      call_.check();
      leave_out(pattern, left_out, part);
      const size_t index = bisect<size_t>(0, shorter_.size(), [&](size_t i) {
        return !std::ranges::lexicographical_compare(shorter_[i].codes, part);
      });
      if (index < shorter_.size() && std::ranges::equal(shorter_[index].codes, part)) {
        std::atomic_ref(stands_[index]).store(false, std::memory_order_relaxed);
      }
    }
  }

  void end_level() {
    PatternList standing = flagged(call_, shorter_, stands_);
    if (!standing.empty() &&
        (search_.has_met_dead_ends() || !search_.may_grow(standing[0].codes))) {
      standing =
          flagged(call_, standing, search_.closure().are_maximal(standing, search_.least_count()));
    }
    found_(standing);
    shorter_ = std::exchange(longer_, {});
    stands_ = filled_buffer(call_, shorter_.size(), true);
  }

  Search& search_;
  Call& call_;
  FunctionRef<void(const PatternList&)> found_;
  PatternList shorter_;
  Buffer<bool> stands_;  // for each of those, until a longer one has it as a part
  PatternList longer_;
};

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
