#include "core/episodes/search.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace pgp::episodes {
namespace {

// Tallying a row costs one thread about as much as trying an event costs a processor. Finding a
// window costs this many times that.
constexpr size_t kWindowCost = 16;

// From this size on, a prefix's extensions cost much to copy and to test one by one.
constexpr size_t kLongPrefix = 16;

uint64_t times(size_t steps, uint64_t gap) {
  return gap > kNoLimit / steps ? kNoLimit : steps * gap;
}

// Growing from the rarer of two required events leaves fewer prefixes.
Direction direction_for(const Timeline& timeline, const MiningRequest& request) {
  if (!request.ends_with || request.ends_with == kNoCode || request.starts_with == kNoCode) {
    return Direction::kForward;
  }
  // Only a search from the left can settle ties early, and a large min_size makes very many.
  if (request.selection.top_k && request.counting.parts_bound_the_count() &&
      std::pow(timeline.types(), request.selection.min_size - 1) > 1e6) {
    return Direction::kForward;
  }
  const bool from_start = request.starts_with && timeline.rows_of(*request.starts_with).size() <=
                                                     timeline.rows_of(*request.ends_with).size();
  return from_start ? Direction::kForward : Direction::kReversed;
}

}  // namespace

Followers::Rows Followers::near(Row row, size_t steps) const {
  const Limits& limits = counting_.limits;
  const Code sequence = timeline_.sequence_of(row);
  const auto between = [&](Row earlier, Row later) { return timeline_.elapsed(earlier, later); };
  const uint64_t longest = std::min(limits.max_span, times(steps, limits.max_gap));
  Row end = gallop(row + 1, timeline_.sequence_begin[sequence + 1],
                   [&](Row other) { return between(row, other) > longest; });
  if (!counting_.ordered) {
    return {gallop_back(timeline_.sequence_begin[sequence], row,
                        [&](Row other) { return between(other, row) <= longest; }),
            end};
  }
  if (limits.contiguous) {
    Row next = row;
    for (size_t moments = 0; moments <= steps && next < end; ++moments) {
      next = gallop(next + 1, end, [&](Row other) { return timeline_.moment_begin[other] > next; });
    }
    end = next;
  }
  const uint64_t shortest = may_join_ ? 0 : times(steps, limits.min_gap);
  return {gallop(row + 1, end, [&](Row other) { return between(row, other) >= shortest; }), end};
}

// Every occurrence has a row of the prefix's rarest event. Near that row lies one of the added
// event, which no other counted occurrence has for it.
std::optional<std::span<const Code>> Followers::of(std::span<const Code> prefix, uint64_t least,
                                                   size_t alternatives) {
  if (alternatives < kWindowCost) return std::nullopt;
  const auto rows_at = [&](size_t position) {
    return timeline_.rows_of(event_of(prefix[position]));
  };
  size_t rarest = 0;
  for (size_t i = 1; i < prefix.size(); ++i) {
    if (rows_at(i).size() <= rows_at(rarest).size()) rarest = i;
  }
  const std::span<const Row> rows = rows_at(rarest);
  // Ordered extensions share one sweep. Each unordered one may go through these rows on its own.
  const double budget = static_cast<double>(alternatives) *
                        static_cast<double>(counting_.ordered ? 1 : 1 + rows.size() / kWindowCost);
  auto cost = static_cast<double>(rows.size() * kWindowCost);
  windows_.clear();
  Row covered = 0;
  for (size_t i = 0; i < rows.size() && cost <= budget; ++i) {
    if (i % 1024 == 1023) call_.check();
    const Rows window = near(rows[i], prefix.size() - rarest);
    const Row begin = std::max(window.begin, covered);
    if (begin >= window.end) continue;
    windows_.push_back({begin, covered = window.end});
    cost += window.end - begin;
  }
  if (cost > budget) return std::nullopt;

  if (tallies_.empty()) tallies_ = filled_buffer<Row>(call_, timeline_.types(), 0);
  events_.clear();
  const auto for_each_event = [&](const auto& action) {
    for (const Rows window : windows_) {
      const std::span events(&timeline_.events[window.begin], window.end - window.begin);
      for_each_chunk(call_, events, [&](auto chunk) { std::ranges::for_each(chunk, action); });
    }
  };
  for_each_event([&](Code event) {
    if (++tallies_[event] == least) events_.push_back(event);
  });
  for_each_event([&](Code event) { tallies_[event] = 0; });
  sort_any(call_, std::span(events_));
  return events_;
}

SearchContext::SearchContext(Call& call, Processors<Processor>& processors, const EventLog& log,
                             const MiningRequest& request,
                             const std::optional<SequenceOptions>& sequences)
    : call_(call),
      processors_(processors),
      request_(request),
      sequences_(sequences),
      may_join_(sequences && log.timeline().has_ties),
      least_count_(request.thresholds.least_count(log.population(request.counting.frequency))),
      direction_(direction_for(log.timeline(), request)),
      first_event_(is_reversed() ? request.ends_with : request.starts_with),
      last_event_(is_reversed() ? request.starts_with : request.ends_with),
      counter_(call, processors, LogView(call, log, request.counting, direction_)),
      followers_(call, counter_.view(), may_join_),
      closure_(call, counter_.view()) {}

bool SearchContext::can_have_results() const {
  if (first_event_ == kNoCode || last_event_ == kNoCode) return false;
  const Timeline& timeline = counter_.view().timeline();
  const size_t min_size = least_size({});
  if (min_size > request_.selection.max_size) return false;
  if (!request_.repeats && min_size > timeline.types()) return false;
  for (Code sequence = 0; sequence < timeline.sequences(); ++sequence) {
    call_.check();
    const Row rows = timeline.sequence_begin[sequence + 1] - timeline.sequence_begin[sequence];
    if (rows >= min_size) return true;
  }
  return false;
}

PatternList SearchContext::count_events() {
  PatternList events;
  if (!can_have_results()) return events;
  call_.begin_phase("counting level 1");
  const Timeline& timeline = counter_.view().timeline();
  bool has_last_event = !last_event_;
  size_t missing = required().size();
  Candidates candidates;
  for (Code type = 0; type < timeline.types(); ++type) {
    call_.check();
    if (timeline.rows_of(type).size() >= least_count_) candidates.add({}, {&type, 1});
    if (!candidates.full() && type + 1 < timeline.types()) continue;
    count(candidates, least_count_, [&](const Pattern& event) {
      events.add(event);
      has_last_event = has_last_event || event.codes[0] == last_event_;
      missing -= std::ranges::binary_search(required(), event.codes[0]) ? 1 : 0;
    });
    candidates.clear();
  }
  return has_last_event && missing == 0 ? std::move(events) : PatternList();
}

bool SearchContext::may_extend(std::span<const Code> prefix, Code code) const {
  const Code event = event_of(code);
  if (joins(code) && (!may_join_ || event <= event_of(prefix.back()))) return false;
  if (!request_.counting.ordered && event < prefix.back()) return false;
  const bool is_final = prefix.size() + 1 == request_.selection.max_size;
  if (last_event_ && is_final && event != *last_event_) return false;
  return request_.repeats || std::ranges::find(prefix, event) == prefix.end();
}

std::span<const Code> SearchContext::marks() const {
  static constexpr std::array<Code, 2> kMarks{0, kJoins};
  return std::span(kMarks).first(may_join_ ? 2 : 1);
}

void SearchContext::count(const Candidates& candidates, uint64_t least,
                          FunctionRef<void(const Pattern&)> visit) {
  const Buffer<Tally> tallies = counter_.count(candidates);
  Buffer<Code> episode;
  for (const Candidates::Group& group : candidates.groups()) {
    episode.assign(candidates.prefix(group));
    episode.push_back(kNoCode);
    for (size_t i = group.first; i < group.last; ++i) {
      if (tallies[i].count < least) continue;
      call_.check();
      episode.back() = candidates.extensions()[i];
      visit({episode, tallies[i].count, tallies[i].sequences});
    }
  }
}

bool SearchContext::is_wanted(std::span<const Code> episode) const {
  return episode.size() == least_size(episode) && may_end_with(episode.back());
}

size_t SearchContext::least_size(std::span<const Code> episode) const {
  check_if_long(call_, episode.size() * required().size());
  const auto is_missing = [&](Code event) { return !has_event(episode, event); };
  const size_t missing = std::ranges::count_if(required(), is_missing);
  return std::max<size_t>(episode.size() + missing, request_.selection.min_size);
}

Pattern SearchContext::oriented(const Pattern& pattern) {
  if (!is_reversed()) return pattern;
  reversed_.resize(pattern.codes.size());
  std::ranges::reverse_copy(pattern.codes, reversed_.begin());
  return {reversed_, pattern.count, pattern.sequences};
}

void SearchContext::check_limit(uint64_t rows) const {
  check_result_limit(call_, rows,
                     request_.repeats && !sequences_
                         ? "Set or lower max_span or max_size, pass repeats => false, raise "
                           "min_support or min_count"
                         : "Set or lower max_span or max_size, raise min_support or min_count");
}

void SearchContext::show_level(size_t level, uint64_t episodes_found) const {
  call_.begin_phase(concat("counting level ", level, " after finding ", episodes_found,
                           sequences_ ? " pattern" : " episode", episodes_found == 1 ? "" : "s"));
}

Buffer<uint64_t> SearchContext::ceilings(const PatternList& episodes) {
  Buffer<uint64_t> counts(episodes.size());
  for (size_t i = 0; i < episodes.size(); ++i) {
    call_.check();
    counts[i] = episodes[i].count;
  }
  // If the log lacks a required event, the search has no episodes.
  if (episodes.empty()) return counts;
  if (last_event_) lower_to_reach_last_event(episodes, *last_event_, counts);
  if (!required().empty()) lower_to_reach_required(episodes, counts);
  if (kind() != Kind::kAll) {
    const Buffer<bool> dead_ends = closure_.are_dead_ends(episodes);
    for (size_t i = 0; i < episodes.size(); ++i) {
      if (!dead_ends[i]) continue;
      call_.check();
      counts[i] = 0;
      if (kind() == Kind::kMaximal) dead_ends_.add(episodes[i]);
    }
  }
  return counts;
}

bool SearchContext::drop_dead_ends(std::span<const Code> prefix, Buffer<Code>& extensions) {
  // Closure::drop_dead_ends() runs on one thread, so it pays only if it can spare every thread the
  // test of an extension.
  const size_t before = extensions.size();
  if (kind() == Kind::kAll || prefix.size() < kLongPrefix || before <= call_.threads())
    return false;
  closure_.drop_dead_ends(prefix, extensions);
  if (extensions.size() == before) return false;
  if (kind() == Kind::kMaximal) dead_ends_.add({prefix});
  return true;
}

// Whatever grows from an episode to some event holds an occurrence of the episode and that event,
// once steps of any length are allowed.
Counter& SearchContext::relaxed_counter() {
  if (!relaxed_counter_) {
    Counting relaxed = request_.counting;
    relaxed.limits.max_gap = kNoLimit;
    relaxed.limits.contiguous = false;
    relaxed_counter_.emplace(call_, processors_, LogView(call_, view().log(), relaxed, direction_));
  }
  return *relaxed_counter_;
}

void SearchContext::lower_to_reach_last_event(const PatternList& episodes, Code last_event,
                                              std::span<uint64_t> counts) {
  PatternList completed;
  Buffer<Code> events;
  for (size_t i = 0; i < episodes.size(); ++i) {
    call_.check();
    events.assign(episodes[i].codes);
    events.push_back(last_event);
    completed.add({events});
  }
  const Buffer<Tally> tallies = relaxed_counter().count(completed);
  const bool minimal = request_.counting.frequency == Frequency::kMinimal;
  const size_t last_event_rows = view().timeline().rows_of(last_event).size();
  for (size_t i = 0; i < episodes.size(); ++i) {
    call_.check();
    // Several minimal windows may hold the same shorter one, but each ends at a row of its own.
    uint64_t ceiling = minimal && tallies[i].count > 0 ? last_event_rows : tallies[i].count;
    if (!may_extend(episodes[i].codes, last_event)) ceiling = 0;
    counts[i] = std::min(counts[i], ceiling);
  }
}

// Each missing item must come later, or else join the last step.
void SearchContext::lower_to_reach_required(const PatternList& patterns,
                                            std::span<uint64_t> counts) {
  struct Need {
    size_t pattern;
    size_t ways;  // among `completed`
  };
  Buffer<Need> needs;
  PatternList completed;
  size_t completed_codes = 0;
  const auto lower = [&] {
    const Buffer<Tally> tallies = relaxed_counter().count(completed);
    const Tally* tally = tallies.data();
    for (const Need& need : needs) {
      uint64_t ceiling = 0;
      for (size_t way = 0; way < need.ways; ++way) ceiling += tally++->count;
      counts[need.pattern] = std::min(counts[need.pattern], ceiling);
    }
    needs.clear();
    completed = {};
    completed_codes = 0;
  };
  Buffer<Code> codes;
  for (size_t i = 0; i < patterns.size(); ++i) {
    call_.check();
    const std::span<const Code> pattern = patterns[i].codes;
    if (least_size(pattern) > request_.selection.max_size) {
      counts[i] = 0;
      continue;
    }
    codes.assign(pattern);
    codes.push_back(kNoCode);
    for (const Code item : required()) {
      call_.check();
      if (has_event(pattern, item)) continue;
      needs.push_back({i, may_extend(pattern, item | kJoins) ? 2U : 1U});
      for (size_t way = 0; way < needs.back().ways; ++way) {
        codes.back() = way == 0 ? item : item | kJoins;
        completed.add({codes});
        completed_codes += codes.size();
      }
      if (completed_codes >= Candidates::kBatchSize) lower();
    }
  }
  lower();
}

}  // namespace pgp::episodes
