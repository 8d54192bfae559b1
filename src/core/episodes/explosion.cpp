#include "core/episodes/explosion.h"
#include "core/exec/top_k.h"

#include <algorithm>
#include <array>
#include <cmath>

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
  for (uint32_t place = required; place < size; ++place)
    count *= static_cast<double>(events - place);
  return count;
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

}  // namespace pgp::episodes
