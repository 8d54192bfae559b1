
#include <algorithm>
#include <array>
#include <cmath>

#include "core/episodes/episodes.h"

namespace pgp::episodes {
namespace {

constexpr std::array<size_t, 8> kSetSizes{2, 3, 5, 8, 12, 20, 32, 64};

// The required events, and then the commonest.
Buffer<Code> best_events(Call& call, const Timeline& timeline, const MiningRequest& request) {
  const auto weight = [&](Code type) {
    const bool required = type == request.starts_with || type == request.ends_with;
    return required ? SIZE_MAX : timeline.rows_of(type).size();
  };
  const auto is_better = [&](Code a, Code b) {
    return std::pair(weight(a), b) > std::pair(weight(b), a);
  };
  TopK<Code, decltype(is_better)> best(kSetSizes.back(), is_better);
  for (Code type = 0; type < timeline.types(); ++type) {
    call.check();
    best.offer(type);
  }
  return best.take_sorted(call);
}

// For each size, a count that every episode of that many of `events` reaches. A sequence is cut
// into stretches that each hold all the events; any episode occurs in as many stretches as it has
// events. Sequences that are too short for `least_stretches` are passed over.
std::array<uint64_t, kLongestTried + 1> sure_counts(Call& call, const Timeline& timeline,
                                                    std::span<const Code> events,
                                                    Frequency frequency, uint32_t least_stretches) {
  std::array<uint64_t, kLongestTried + 1> counts{};
  Buffer<uint8_t> bit_of(timeline.types(), UINT8_MAX);
  for (size_t i = 0; i < events.size(); ++i) bit_of[events[i]] = i;
  const uint64_t all = UINT64_MAX >> (64 - events.size());
  for (Code sequence = 0; sequence < timeline.sequences(); ++sequence) {
    uint64_t stretches = 0;
    uint64_t seen = 0;
    Row begin = timeline.sequence_begin[sequence];
    if (sequence % 1024 == 0) call.check();
    if (timeline.sequence_begin[sequence + 1] - begin < least_stretches * events.size()) continue;
    for (Row row = begin; row < timeline.sequence_begin[sequence + 1]; ++row) {
      if (row % 65536 == 0) call.check();
      const unsigned bit = bit_of[timeline.events[row]];
      if (bit < 64 && timeline.moment_begin[row] >= begin) seen |= uint64_t{1} << bit;
      if (seen != all) continue;
      ++stretches;
      seen = 0;
      begin = row + 1;
    }
    for (uint32_t size = 1; size <= std::min<uint64_t>(stretches, kLongestTried); ++size) {
      counts[size] += frequency == Frequency::kSequences ? 1 : stretches / size;
    }
  }
  return counts;
}

// The wanted episodes of `size` from a set of `events` that has the required ones.
double episodes_from(size_t events, uint32_t size, const MiningRequest& request) {
  const uint32_t required = (request.starts_with ? 1 : 0) + (request.ends_with ? 1 : 0);
  if (size < std::max(required, request.selection.min_size)) return 0;
  if (request.repeats) return std::pow(events, size - required);
  if (size > events || (required == 2 && request.starts_with == request.ends_with)) return 0;
  double count = 1;
  for (uint32_t position = required; position < size; ++position)
    count *= static_cast<double>(events - position);
  return count;
}

// Finds a long frequent episode, and counts the parts of it that must be results too.

// For each position of an episode, the last one that may follow it directly in a part.
using Leaps = std::array<size_t, kLongestTried>;

Leaps any_leaps(size_t size) {
  Leaps leaps;
  leaps.fill(size - 1);
  return leaps;
}

// Whether every rule of this count is confident, if its antecedent ends with `event`.
bool is_sure_antecedent(const SearchContext& search, Code event, uint64_t count,
                        double min_confidence) {
  const Timeline& timeline = search.view().timeline();
  size_t most = timeline.rows_of(event).size();
  if (search.request().counting.frequency == Frequency::kSequences) {
    most = std::min<size_t>(most, timeline.sequences());
  }
  return static_cast<double>(count) / static_cast<double>(most) >= min_confidence;
}

// The rows that come of leaving events out of an episode, if those parts all reach its count. A
// part takes each event at its first position, so none is counted twice. Parts that differ only in
// their steps count as one.
double rows_of_parts(const SearchContext& search, const Pattern& episode, Leaps leaps,
                     double min_confidence) {
  const MiningRequest& request = search.request();
  std::array<Code, kLongestTried> unmarked{};
  const std::span<const Code> events(
      unmarked.begin(), std::ranges::transform(episode.codes, unmarked.begin(), event_of).out);
  const auto is_first_from = [&](size_t begin, size_t position) {
    return std::find(&events[begin], &events[position], events[position]) == &events[position];
  };
  // No part leaves out the first position of a required event.
  size_t latest_start = events.size();
  size_t earliest_end = 0;
  for (const Code event : search.required()) {
    const size_t position = std::ranges::find(events, event) - events.begin();
    if (position == events.size()) return 0;
    for (size_t i = 0; i < position; ++i) leaps[i] = std::min(leaps[i], position);
    latest_start = std::min(latest_start, position);
    earliest_end = std::max(earliest_end, position);
  }
  const auto may_end_at = [&](size_t position) {
    return position >= earliest_end &&
           request.ends_with.value_or(events[position]) == events[position];
  };
  // By last position and size.
  std::array<std::array<double, kLongestTried + 1>, kLongestTried> parts{};
  double rows = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    if (i <= latest_start && request.starts_with.value_or(events[i]) == events[i] &&
        is_first_from(0, i)) {
      parts[i][1] = 1;
      if (request.selection.min_size <= 1 && may_end_at(i)) ++rows;
    }
    const bool is_sure = is_sure_antecedent(search, events[i], episode.count, min_confidence);
    for (size_t next = i + 1; next <= leaps[i]; ++next) {
      if (!is_first_from(i + 1, next)) continue;
      for (size_t size = 1; size <= i + 1; ++size) {
        parts[next][size + 1] += parts[i][size];
        if (is_sure && may_end_at(next) && size + 1 >= request.selection.min_size) {
          rows += parts[i][size];
        }
      }
    }
  }
  return rows;
}

// Under a max_gap or the minimal count, a part may be rarer than the whole. But it has each of the
// whole's non-overlapped occurrences in which its steps are short enough.
double rows_by_occurrences(const SearchContext& search, std::span<const Code> episode,
                           double min_confidence) {
  Call& call = search.call();
  Counting counting = search.request().counting;
  if (counting.frequency == Frequency::kMinimal) counting.frequency = Frequency::kNonOverlapped;
  const EventLog& log = search.view().log();
  const Buffer<Row> rows = occurrences_of(call, search.processors(), log, counting, episode);
  const size_t count = rows.size() / episode.size();
  if (count < search.least_count()) return 0;
  Leaps leaps = any_leaps(episode.size());
  for (size_t first = 0; first < rows.size(); first += episode.size()) {
    call.check();
    const auto time_at = [&](size_t position) {
      return static_cast<uint64_t>(log.timeline().times[rows[first + position]]);
    };
    for (size_t i = 0; i < episode.size(); ++i) {
      while (time_at(leaps[i]) - time_at(i) > counting.limits.max_gap) --leaps[i];
    }
  }
  return rows_of_parts(search, {episode, count}, leaps, min_confidence);
}

// Favours variety, which multiplies the parts, and a count high enough to grow from.
double promise_of(const Pattern& episode) {
  std::array<double, kLongestTried + 1> parts{1};
  for (size_t i = 0; i < episode.codes.size(); ++i) {
    size_t after_same = i;
    while (after_same > 0 && episode.codes[after_same - 1] != episode.codes[i]) --after_same;
    parts[i + 1] = 2 * parts[i] - (after_same > 0 ? parts[after_same - 1] : 0);
  }
  return std::log(parts[episode.codes.size()]) * static_cast<double>(episode.count);
}

// The rows that the log takes to show these events in order. The fewer, the more may follow.
Row rows_to_show(const Timeline& timeline, std::span<const Code> events) {
  Row shown = 0;
  for (const Code code : events) {
    const std::span<const Row> rows = timeline.rows_of(event_of(code));
    const auto row = std::ranges::lower_bound(rows, shown);
    if (row == rows.end()) return kNoRow;
    shown = *row + 1;
  }
  return shown;
}

// The few episodes that are most worth following, in the order that they had.
PatternList most_promising(const SearchContext& search, const PatternList& episodes) {
  // An unordered episode may gain any event, so that no choice is a dead end.
  const size_t followed = search.request().counting.ordered ? 32 : 2;
  struct Choice {
    double promise;
    Row rows_left;
    size_t index;

    // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that an ordering is compared with
    auto operator<=>(const Choice&) const = default;
  };
  TopK<Choice, std::greater<>> best(followed);
  for (size_t i = 0; i < episodes.size(); ++i) {
    search.call().check();
    const double promise = promise_of(episodes[i]);
    if (best.kth() != nullptr && promise < best.kth()->promise) continue;
    best.offer({promise, kNoRow - rows_to_show(search.view().timeline(), episodes[i].codes), i});
  }
  Buffer<Choice> choices = best.take();
  std::ranges::sort(choices, {}, &Choice::index);
  PatternList chosen;
  for (const Choice& choice : choices) chosen.add(episodes[choice.index]);
  return chosen;
}

// The frequent episodes that have one event more, as far as they fit a batch.
PatternList grown_from(SearchContext& search, const PatternList& episodes,
                       const PatternList& events) {
  const MiningRequest& request = search.request();
  const size_t most = Candidates::kBatchSize * 8 / std::max<size_t>(episodes[0].codes.size(), 8);
  const std::span<const Code> marks = search.marks();
  PatternList tried;
  Buffer<Code> longer;
  for (size_t i = 0; i < episodes.size(); ++i) {
    const Pattern episode = episodes[i];
    const auto followers =
        search.followers().of(episode.codes, search.least_count(), events.size());
    const size_t choices = followers ? followers->size() : events.size();
    for (size_t j = 0; j < choices * marks.size() && tried.size() < most; ++j) {
      search.call().check();
      const size_t choice = j / marks.size();
      const Code event =
          (followers ? (*followers)[choice] : events[choice].codes[0]) | marks[j % marks.size()];
      longer.assign(episode.codes);
      longer.push_back(event);
      if (!request.counting.ordered) {
        std::ranges::sort(longer);
        if (!request.repeats && std::ranges::count(longer, event) > 1) continue;
      } else if (!search.may_extend(episode.codes, event)) {
        continue;
      }
      tried.add({longer, episode.count});
    }
  }
  if (tried.empty()) return tried;
  tried.sort_ignoring_counts(search.call());
  Candidates candidates;
  for (size_t i = 0; i < tried.size(); ++i) {
    search.call().check();
    const std::span<const Code> own = tried[i].codes;
    if (i > 0 && std::ranges::equal(own, tried[i - 1].codes)) continue;
    candidates.add(own.first(own.size() - 1), own.last(1), tried[i].count);
  }
  PatternList frequent;
  search.count(candidates, search.least_count(), [&](const Pattern& own) { frequent.add(own); });
  return frequent;
}

}  // namespace

uint64_t fewest_results(Call& call, const EventLog& log, const MiningRequest& request) {
  const Timeline& timeline = log.timeline();
  const Limits& limits = request.counting.limits;
  const uint32_t longest = std::min(request.selection.max_size, kLongestTried);
  const auto limit = static_cast<double>(call.settings().max_results);
  if (limits.bounds_steps() || limits.max_span != kNoLimit || limits.min_gap > 0 ||
      !request.counting.ordered || request.starts_with == kNoCode || request.ends_with == kNoCode ||
      2 * std::pow(timeline.types(), longest) <= limit) {
    return 0;
  }
  const Frequency frequency = request.counting.frequency;
  const uint64_t least = request.thresholds.least_count(log.population(frequency));
  const Buffer<Code> best = best_events(call, timeline, request);
  std::array<double, kSetSizes.size()> results{};
  call.parallel_for(kSetSizes.size(), [&](size_t index, unsigned) {
    if (index > 0 && kSetSizes[index - 1] >= best.size()) return;
    const auto events = std::span(best).first(std::min(kSetSizes[index], best.size()));
    if (events.empty()) return;
    // Only a sequence long enough for episodes of this size can help to pass the limit.
    uint32_t telling_size = 0;
    for (double rows = 0; rows <= limit && telling_size < longest;) {
      rows += episodes_from(events.size(), ++telling_size, request);
    }
    const auto counts = sure_counts(call, timeline, events, frequency, telling_size);
    for (uint32_t size = 1; size <= longest && counts[size] >= least; ++size) {
      results[index] += episodes_from(events.size(), size, request);
    }
  });
  return as_count(std::ranges::max(results));
}

uint64_t fewest_results_beyond(SearchContext& search, const PatternList& events,
                               const PatternList& level, double min_confidence) {
  const MiningRequest& request = search.request();
  const auto limit = static_cast<double>(search.call().settings().max_results);
  const uint32_t longest = std::min(request.selection.max_size, kLongestTried);
  // The parts of a contiguous episode are few, and those of any pattern need not be closed.
  if (request.counting.limits.contiguous || search.kind() != Kind::kAll ||
      std::exp2(longest) <= limit || level[0].codes.size() >= longest) {
    return 0;
  }
  double rows = 0;
  for (PatternList followed = most_promising(search, level); !followed.empty();
       followed = most_promising(search, grown_from(search, followed, events))) {
    const size_t size = followed[0].codes.size();
    size_t best = 0;
    double best_rows = 0;
    for (size_t i = 0; i < followed.size(); ++i) {
      const double own =
          rows_of_parts(search, search.oriented(followed[i]), any_leaps(size), min_confidence);
      if (own <= best_rows) continue;
      best = i;
      best_rows = own;
    }
    if (request.counting.parts_bound_the_count()) {
      rows = std::max(rows, best_rows);
    } else if (best_rows > limit) {
      const std::span<const Code> episode = search.oriented(followed[best]).codes;
      rows = std::max(rows, rows_by_occurrences(search, episode, min_confidence));
    }
    if (rows > limit || size == longest) break;
  }
  return as_count(rows);
}

}  // namespace pgp::episodes
