#include "core/episodes/episodes.h"

#include <algorithm>
#include <atomic>
#include <numeric>

namespace pgp::episodes {
namespace {

bool has_all(const Timeline& timeline, std::span<const Code> events) {
  return std::ranges::all_of(events,
                             [&](Code event) { return event_of(event) < timeline.types(); });
}

// Processors want the events of an unordered episode sorted.
std::span<const Code> as_candidate(Call& call, std::span<const Code> episode, bool ordered,
                                   Buffer<Code>& scratch) {
  if (ordered) return episode;
  scratch.assign(episode);
  parallel_sort(call, std::span(scratch));
  return scratch;
}

Buffer<double> confidences_of(Call& call, Counter& counter, const PatternList& episodes) {
  Buffer<double> confidences(episodes.size());
  if (counter.view().counting().frequency == Frequency::kSequences) {
    PatternList antecedents;
    for (size_t i = 0; i < episodes.size(); ++i) {
      call.check();
      antecedents.add({episodes[i].codes.first(episodes[i].codes.size() - 1)});
    }
    const Buffer<Tally> tallies = counter.count(antecedents);
    for (size_t i = 0; i < episodes.size(); ++i) {
      confidences[i] = static_cast<double>(episodes[i].count) / tallies[i].count;
    }
  } else {
    const Buffer<Continuation> shares = counter.count_continuations(episodes);
    for (size_t i = 0; i < episodes.size(); ++i) {
      confidences[i] = static_cast<double>(shares[i].continued) / shares[i].prefix_ends;
    }
  }
  return confidences;
}

// The type's last row before `end`, skipping `later` such rows. The type must have that many.
Row last_row_before(const Timeline& timeline, Code type, Row end, size_t later = 0) {
  const std::span<const Row> rows = timeline.rows_of(type);
  return rows[std::ranges::lower_bound(rows, end) - rows.begin() - 1 - later];
}

// Finds the latest rows of the occurrence that ends at `end`. This is the matcher's way, backwards:
// a limit only ever pushes an event to an earlier row.
void latest_ordered(Call& call, const Timeline& timeline, const Reach* reach,
                    std::span<const Code> episode, Row end, std::span<Row> rows) {
  std::ranges::fill(rows, end);
  for (size_t next = episode.size() - 1; next > 0;) {
    call.check();
    const bool is_joined = joins(episode[next]);
    const Row too_near =
        is_joined ? rows[next] : gallop_back(reach[end].sequence_begin, rows[next], [&](Row row) {
          return reach[row].after > rows[next];
        });
    Row& row = rows[next - 1];
    row = last_row_before(timeline, event_of(episode[next - 1]), std::min(too_near, row + 1));
    const Row until = is_joined ? end_of_moment(timeline.moment_begin.data(), row, timeline.rows())
                                : reach[row].until;
    if (until > rows[next]) {
      --next;
    } else {
      rows[next++] = until - 1;
    }
  }
}

void latest_unordered(const Timeline& timeline, std::span<const Code> episode,
                      std::span<const size_t> later_repeats, Row end, std::span<Row> rows) {
  const Row moment_end = end_of_moment(timeline.moment_begin.data(), end, timeline.rows());
  for (size_t i = 0; i < episode.size(); ++i) {
    rows[i] = last_row_before(timeline, episode[i], moment_end, later_repeats[i]);
  }
}

// For each position, how often its event comes again.
Buffer<size_t> count_later_repeats(Call& call, std::span<const Code> episode) {
  Buffer<size_t> order = iota_buffer<size_t>(call, episode.size());
  parallel_sort(call, std::span(order), [&](size_t a, size_t b) {
    return std::pair(episode[a], b) < std::pair(episode[b], a);
  });
  Buffer<size_t> repeats(episode.size(), 0);
  for (size_t i = 1; i < order.size(); ++i) {
    if (episode[order[i]] == episode[order[i - 1]]) repeats[order[i]] = repeats[order[i - 1]] + 1;
  }
  return repeats;
}

// The hash of a prefix and one more code. The empty pattern's hash is 0.
uint64_t next_hash(uint64_t hash, Code code) { return (hash + code + 1) * 0x9e3779b97f4a7c15; }

uint64_t hash_of(std::span<const Code> pattern) {
  return std::accumulate(pattern.begin(), pattern.end(), uint64_t{0}, next_hash);
}

// Picks the maximal patterns from the levels of a search. A pattern that is not maximal is a part
// of one in the next level, unless the search has skipped that. Only then must the log be
// consulted.
class MaximalFilter {
 public:
  MaximalFilter(SearchContext& search, FunctionRef<void(const PatternList&)> found)
      : search_(search), call_(search.call()), found_(found) {}

  // Takes some patterns of one size, in the order of the search.
  void add(const PatternList& patterns) {
    if (!longer_.empty() && patterns[0].codes.size() > longer_[0].codes.size()) end_level();
    call_.parallel_ranges(patterns.size(), 1024, [&](size_t first, size_t last, unsigned) {
      if (patterns[first].codes.size() > kLongestTakenApart) return;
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
  // Listing a pattern's parts costs the square of its size, so the log settles the long ones.
  static constexpr size_t kLongestTakenApart = 32;

  void strike_parts(std::span<const Code> pattern, Buffer<Code>& part) {
    for (size_t left_out = 0; left_out < pattern.size(); ++left_out) {
      call_.check();
      leave_out(pattern, left_out, part);
      if (const std::optional<size_t> index = shorter_.find(part)) {
        std::atomic_ref(stands_[*index]).store(false, std::memory_order_relaxed);
      }
    }
  }

  void note_dead_ends() {
    const PatternList dead_ends = search_.take_dead_ends();
    if (dead_ends.empty()) return;
    Buffer<uint64_t>& hashes = near_dead_ends_;
    Buffer<Code> part;
    for (size_t i = 0; i < dead_ends.size(); ++i) {
      const std::span<const Code> pattern = dead_ends[i].codes;
      if (pattern.size() > kLongestTakenApart) continue;
      hashes.push_back(hash_of(pattern));
      for (size_t left_out = 0; left_out < pattern.size(); ++left_out) {
        call_.check();
        leave_out(pattern, left_out, part);
        hashes.push_back(hash_of(part));
      }
    }
    parallel_sort(call_, std::span(hashes));
    hashes.resize(std::unique(hashes.begin(), hashes.end()) - hashes.begin());
  }

  // A skipped pattern begins with a dead end. Without one of its items it begins with that dead end
  // still, or with a part of it.
  bool may_lack_larger(std::span<const Code> pattern) const {
    if (!search_.may_grow(pattern) || pattern.size() >= kLongestTakenApart) return true;
    uint64_t hash = 0;
    for (size_t size = 0; !std::ranges::binary_search(near_dead_ends_, hash); ++size) {
      if (size == pattern.size()) return false;
      hash = next_hash(hash, pattern[size]);
    }
    return true;
  }

  void end_level() {
    note_dead_ends();
    PatternList certain;
    PatternList doubtful;
    for (size_t i = 0; i < shorter_.size(); ++i) {
      call_.check();
      if (stands_[i]) (may_lack_larger(shorter_[i].codes) ? doubtful : certain).add(shorter_[i]);
    }
    found_(certain);
    found_(
        flagged(call_, doubtful, search_.closure().are_maximal(doubtful, search_.least_count())));
    shorter_ = std::exchange(longer_, {});
    stands_ = filled_buffer(call_, shorter_.size(), true);
  }

  SearchContext& search_;
  Call& call_;
  FunctionRef<void(const PatternList&)> found_;
  PatternList shorter_;
  Buffer<bool> stands_;  // for each shorter pattern, until a longer one has it as a part
  PatternList longer_;
  // Sorted hashes of the dead ends, and of each with one item left out. A collision only costs
  // time.
  Buffer<uint64_t> near_dead_ends_;
};

// The sequences that have all the items, of which there must be some.
Buffer<Code> sequences_with(Call& call, const Timeline& timeline, std::span<const Code> items) {
  Buffer<Code> sequences;
  if (items.back() >= timeline.types()) return sequences;
  sequences = iota_buffer<Code>(call, timeline.sequences());
  for (const Code item : items) {
    const std::span<const Row> rows = timeline.rows_of(item);
    size_t kept = 0;
    Row position = 0;
    for (const Code sequence : sequences) {
      call.check();
      position = gallop(position, rows.size(),
                        [&](Row i) { return rows[i] >= timeline.sequence_begin[sequence]; });
      if (position < rows.size() && rows[position] < timeline.sequence_begin[sequence + 1])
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

void find_patterns(SearchContext& search, FunctionRef<void(const PatternList&)> found) {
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

PatternList mine(Call& call, Processors<Processor>& processors, const EventLog& log,
                 const MiningRequest& request) {
  SearchContext search(call, processors, log, request);
  PatternList results;
  if (request.selection.top_k) {
    results = search_best_first(search);
  } else {
    search.check_limit(fewest_results(call, log, request));
    search_by_levels(search, 0, [&](const PatternList& found) {
      search.check_limit(results.size() + found.size());
      results.append(found);
    });
  }
  call.begin_phase("sorting results");
  results.sort(call);
  return results;
}

Rules mine_rules(Call& call, Processors<Processor>& processors, const EventLog& log,
                 MiningRequest request, double min_confidence) {
  request.selection.min_size = 2;
  SearchContext search(call, processors, log, request);
  Counter counter(call, processors, LogView(call, log, request.counting));
  Rules result;
  search_by_levels(search, min_confidence, [&](const PatternList& found) {
    const Buffer<double> confidences = confidences_of(call, counter, found);
    for (size_t i = 0; i < found.size(); ++i) {
      call.check();
      if (confidences[i] < min_confidence) continue;
      result.rules.push_back({result.episodes.size(), confidences[i]});
      result.episodes.add(found[i]);
    }
    search.check_limit(result.rules.size());
  });
  call.begin_phase("sorting results");
  parallel_sort(call, std::span(result.rules), [&](const Rules::Rule& a, const Rules::Rule& b) {
    if (a.confidence != b.confidence) return a.confidence > b.confidence;
    check_if_long(call, result.episodes[a.episode].codes.size());
    return ranks_before(result.episodes[a.episode], result.episodes[b.episode]);
  });
  return result;
}

Buffer<Tally> count(Call& call, Processors<Processor>& processors, const EventLog& log,
                    const Counting& counting, const PatternList& episodes) {
  call.begin_phase("counting episodes");
  const Timeline& timeline = log.timeline();
  Buffer<Tally> tallies = filled_buffer(call, episodes.size(), Tally{});
  PatternList possible;
  Buffer<size_t> positions;
  Buffer<Code> sorted;
  for (size_t i = 0; i < episodes.size(); ++i) {
    call.check();
    const std::span<const Code> events = episodes[i].codes;
    if (events.empty()) {
      tallies[i] = {static_cast<Row>(log.population(counting.frequency)), timeline.sequences()};
    } else if (events.size() <= timeline.rows() && has_all(timeline, events)) {
      possible.add({as_candidate(call, events, counting.ordered, sorted)});
      positions.push_back(i);
    }
  }
  const Buffer<Tally> counted =
      Counter(call, processors, LogView(call, log, counting)).count(possible);
  for (size_t i = 0; i < positions.size(); ++i) {
    call.check();
    tallies[positions[i]] = counted[i];
  }
  return tallies;
}

Buffer<Row> find_occurrences(Call& call, Processors<Processor>& processors, const EventLog& log,
                             const Counting& counting, std::span<const Code> episode) {
  call.begin_phase("finding occurrences");
  const Timeline& timeline = log.timeline();
  if (episode.empty() || episode.size() > timeline.rows() || !has_all(timeline, episode)) return {};
  return occurrences_of(call, processors, log, counting, episode);
}

Buffer<Row> occurrences_of(Call& call, Processors<Processor>& processors, const EventLog& log,
                           const Counting& counting, std::span<const Code> episode) {
  const Timeline& timeline = log.timeline();
  const size_t size = episode.size();
  Counter counter(call, processors, LogView(call, log, counting));
  Buffer<Code> sorted;
  const Buffer<Row> ends = counter.find_ends(as_candidate(call, episode, counting.ordered, sorted));

  Buffer<Row> rows(ends.size() * size);
  const Reach* reach = counting.ordered ? counter.view().log_range(call).reach : nullptr;
  const Buffer<size_t> later_repeats = count_later_repeats(call, episode);
  call.parallel_ranges(ends.size(), ceil_div(4096, size), [&](size_t first, size_t last, unsigned) {
    for (size_t i = first; i < last; ++i) {
      const std::span<Row> own(&rows[i * size], size);
      if (counting.ordered) {
        latest_ordered(call, timeline, reach, episode, ends[i], own);
      } else {
        latest_unordered(timeline, episode, later_repeats, ends[i], own);
      }
    }
  });
  return rows;
}

PatternList mine_sequences(Call& call, Processors<Processor>& processors, const EventLog& log,
                           const SequenceRequest& request) {
  MiningRequest as_episodes;
  as_episodes.counting = {request.limits, Frequency::kSequences};
  as_episodes.thresholds.min_count = request.thresholds.least_count(log.timeline().sequences());
  as_episodes.selection = request.selection;
  std::optional<EventLog> part;
  if (auto timeline = relevant_part(call, log.timeline(), request))
    part.emplace(std::move(*timeline));
  SearchContext search(call, processors, part ? *part : log, as_episodes,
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
      for (const Code code : found[i].codes) codes.push_back(listed_code(code, types));
      results.add({codes, found[i].count});
    }
  });
  call.begin_phase("sorting results");
  results.sort(call);
  results.keep_first(top_k);
  return results;
}

}  // namespace pgp::episodes
