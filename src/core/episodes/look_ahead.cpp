// Finds a long frequent episode, and counts the parts of it that must be results too.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/episodes/episodes.h"
#include "core/episodes/explosion.h"
#include "core/exec/top_k.h"

namespace pgp::episodes {
namespace {

// For each position of an episode, the last one that may follow it directly in a part.
using Leaps = std::array<size_t, kLongestTried>;

Leaps any_leaps(size_t size) {
  Leaps leaps;
  leaps.fill(size - 1);
  return leaps;
}

// Whether every rule of this count is confident, if its antecedent ends with `event`.
bool is_sure_antecedent(const Search& search, Code event, uint64_t count, double min_confidence) {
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
double rows_of_parts(const Search& search, const Pattern& episode, Leaps leaps,
                     double min_confidence) {
  const MiningRequest& request = search.request();
  std::array<Code, kLongestTried> unmarked{};
  const std::span<const Code> events(
      unmarked.begin(), std::ranges::transform(episode.codes, unmarked.begin(), event_of).out);
  const auto is_first_from = [&](size_t begin, size_t place) {
    return std::find(&events[begin], &events[place], events[place]) == &events[place];
  };
  // No part leaves out the first place of a required event.
  size_t latest_start = events.size();
  size_t earliest_end = 0;
  for (const Code event : search.required()) {
    const size_t place = std::ranges::find(events, event) - events.begin();
    if (place == events.size()) return 0;
    for (size_t i = 0; i < place; ++i) leaps[i] = std::min(leaps[i], place);
    latest_start = std::min(latest_start, place);
    earliest_end = std::max(earliest_end, place);
  }
  const auto may_end_at = [&](size_t place) {
    return place >= earliest_end && request.ends_with.value_or(events[place]) == events[place];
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
double rows_by_occurrences(const Search& search, std::span<const Code> episode,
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
    const auto time_at = [&](size_t place) {
      return static_cast<uint64_t>(log.timeline().times[rows[first + place]]);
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
PatternList most_promising(const Search& search, const PatternList& episodes) {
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
PatternList grown_from(Search& search, const PatternList& episodes, const PatternList& events) {
  const MiningRequest& request = search.request();
  const size_t most = Candidates::kBatchSize * 8 / std::max<size_t>(episodes[0].codes.size(), 8);
  const std::span<const Code> marks = search.marks();
  PatternList tried;
  Buffer<Code> longer;
  for (size_t i = 0; i < episodes.size(); ++i) {
    const Pattern episode = episodes[i];
    for (size_t j = 0; j < events.size() * marks.size() && tried.size() < most; ++j) {
      search.call().check();
      const Code event = events[j / marks.size()].codes[0] | marks[j % marks.size()];
      longer.clear();
      longer.append(episode.codes);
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

uint64_t fewest_results_beyond(Search& search, const PatternList& events, const PatternList& level,
                               double min_confidence) {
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
