#include "core/episodes/search.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/text.h"
#include "core/exec/result_limit.h"
#include "core/exec/sort.h"

namespace pgp::episodes {
namespace {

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
  return from_start ? Direction::kForward : Direction::kMirrored;
}

}  // namespace

Search::Search(Call& call, Processors<Processor>& processors, const EventLog& log,
               const MiningRequest& request, const std::optional<SequenceOptions>& sequences)
    : call_(call),
      processors_(processors),
      request_(request),
      sequences_(sequences),
      may_join_(sequences && log.timeline().has_ties),
      least_count_(request.thresholds.least_count(log.population(request.counting.frequency))),
      direction_(direction_for(log.timeline(), request)),
      first_event_(is_mirrored() ? request.ends_with : request.starts_with),
      last_event_(is_mirrored() ? request.starts_with : request.ends_with),
      counter_(call, processors, LogView(call, log, request.counting, direction_)),
      followers_(call, counter_.view(), may_join_),
      closure_(call, counter_.view()) {}

bool Search::has_room_for_results() const {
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

PatternList Search::count_events() {
  PatternList events;
  if (!has_room_for_results()) return events;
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

bool Search::may_extend(std::span<const Code> prefix, Code code) const {
  const Code event = event_of(code);
  if (joins(code) && (!may_join_ || event <= event_of(prefix.back()))) return false;
  if (!request_.counting.ordered && event < prefix.back()) return false;
  const bool is_final = prefix.size() + 1 == request_.selection.max_size;
  if (last_event_ && is_final && event != *last_event_) return false;
  return request_.repeats || std::ranges::find(prefix, event) == prefix.end();
}

std::span<const Code> Search::marks() const {
  static constexpr std::array<Code, 2> kMarks{0, kJoins};
  return std::span(kMarks).first(may_join_ ? 2 : 1);
}

void Search::count(const Candidates& candidates, uint64_t least,
                   FunctionRef<void(const Pattern&)> visit) {
  const Buffer<Tally> tallies = counter_.count(candidates);
  Buffer<Code> episode;
  for (const Candidates::Group& group : candidates.groups()) {
    episode.clear();
    episode.append(candidates.prefix(group));
    episode.push_back(kNoCode);
    for (size_t i = group.first; i < group.last; ++i) {
      if (tallies[i].count < least) continue;
      call_.check();
      episode.back() = candidates.extensions()[i];
      visit({episode, tallies[i].count, tallies[i].sequences});
    }
  }
}

bool Search::is_wanted(std::span<const Code> episode) const {
  return episode.size() == least_size(episode) && may_end_with(episode.back());
}

size_t Search::least_size(std::span<const Code> episode) const {
  check_if_long(call_, episode.size() * required().size());
  const auto is_missing = [&](Code event) { return !has_event(episode, event); };
  const size_t missing = std::ranges::count_if(required(), is_missing);
  return std::max<size_t>(episode.size() + missing, request_.selection.min_size);
}

Pattern Search::oriented(const Pattern& pattern) {
  if (!is_mirrored()) return pattern;
  reversed_.resize(pattern.codes.size());
  std::ranges::reverse_copy(pattern.codes, reversed_.begin());
  return {reversed_, pattern.count, pattern.sequences};
}

void Search::check_limit(uint64_t rows) const {
  check_result_limit(call_, rows,
                     request_.repeats && !sequences_
                         ? "Set or lower max_span or max_size, pass repeats => false, raise "
                           "min_support or min_count"
                         : "Set or lower max_span or max_size, raise min_support or min_count");
}

void Search::show_level(size_t level, uint64_t episodes_found) const {
  call_.begin_phase(concat("counting level ", level, " after finding ", episodes_found,
                           sequences_ ? " pattern" : " episode", episodes_found == 1 ? "" : "s"));
}

}  // namespace pgp::episodes
