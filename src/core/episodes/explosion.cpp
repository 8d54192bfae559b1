#include "core/episodes/explosion.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace pgp::episodes {
namespace {

constexpr std::array<size_t, 8> kSetSizes{2, 3, 5, 8, 12, 20, 32, 64};
constexpr uint32_t kLongestTried = 52;
constexpr size_t kFollowed = 32;

// The required events, and then the commonest.
Buffer<Code> best_events(Call& call, const Timeline& timeline, const MiningRequest& request) {
  const auto weight = [&](Code type) {
    const bool required = type == request.starts_with || type == request.ends_with;
    return required ? SIZE_MAX : timeline.rows_of(type).size();
  };
  Buffer<Code> best;
  for (Code type = 0; type < timeline.types(); ++type) {
    call.check();
    best.push_back(type);
    for (size_t i = best.size() - 1; i > 0 && weight(best[i]) > weight(best[i - 1]); --i) {
      std::swap(best[i], best[i - 1]);
    }
    if (best.size() > kSetSizes.back()) best.pop_back();
  }
  return best;
}

// For each size, a count that every episode of that many of `events` reaches. A sequence is cut
// into stretches that each hold all the events; any episode occurs in as many stretches as it has
// events.
std::array<uint64_t, kLongestTried + 1> sure_counts(Call& call, const Timeline& timeline,
                                                    std::span<const Code> events,
                                                    Frequency frequency) {
  std::array<uint64_t, kLongestTried + 1> counts{};
  Buffer<uint8_t> bit_of(timeline.types(), UINT8_MAX);
  for (size_t i = 0; i < events.size(); ++i) bit_of[events[i]] = i;
  const uint64_t all = UINT64_MAX >> (64 - events.size());
  for (Code sequence = 0; sequence < timeline.sequences(); ++sequence) {
    uint64_t stretches = 0;
    uint64_t seen = 0;
    Row begin = timeline.sequence_begin[sequence];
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

// The different episodes that remain when events are left out of one, by their last event.
class Parts {
 public:
  Parts(std::span<const Code> episode, bool keeps_first) : episode_(episode) {
    BySize all{keeps_first ? 0.0 : 1.0};
    for (size_t i = 0; i < episode.size(); ++i) {
      BySize& own = ending_at_[i];
      for (size_t size = 0; size <= i; ++size) own[size + 1] = all[size];
      if (keeps_first && episode[i] == episode[0]) own[1] = 1;
      for (size_t size = 1; size <= i + 1; ++size) all[size] += own[size];
      // Whatever ended at an earlier event of this type may end here too.
      for (size_t earlier = i; earlier-- > 0;) {
        if (episode[earlier] != episode[i]) continue;
        for (size_t size = 1; size <= i; ++size) all[size] -= ending_at_[earlier][size];
        ending_at_[earlier] = {};
        break;
      }
    }
  }

  double wanted_by(const Search& search) const {
    double count = 0;
    for (size_t i = 0; i < episode_.size(); ++i) {
      if (!search.may_end_with(episode_[i])) continue;
      for (size_t size = search.request().selection.min_size; size <= i + 1; ++size) {
        count += ending_at_[i][size];
      }
    }
    return count;
  }

 private:
  using BySize = std::array<double, kLongestTried + 1>;

  std::span<const Code> episode_;
  std::array<BySize, kLongestTried> ending_at_{};
};

// Favours variety, which multiplies the parts, and a count that leaves room to grow.
double promise_of(const Pattern& episode) {
  std::array<double, kLongestTried + 1> parts{1};
  for (size_t i = 0; i < episode.codes.size(); ++i) {
    size_t after_same = i;
    while (after_same > 0 && episode.codes[after_same - 1] != episode.codes[i]) --after_same;
    parts[i + 1] = 2 * parts[i] - (after_same > 0 ? parts[after_same - 1] : 0);
  }
  return std::log(parts[episode.codes.size()]) * static_cast<double>(episode.count);
}

// In the order that they had.
PatternList most_promising(Call& call, const PatternList& episodes) {
  Buffer<size_t> best;
  Buffer<double> promises;
  for (size_t i = 0; i < episodes.size(); ++i) {
    call.check();
    const double promise = promise_of(episodes[i]);
    if (best.size() < kFollowed) {
      best.push_back(i);
      promises.push_back(promise);
    } else if (double* least = std::ranges::min_element(promises); *least < promise) {
      *least = promise;
      best[least - promises.begin()] = i;
    }
  }
  std::ranges::sort(best);
  PatternList chosen;
  for (const size_t index : best) chosen.add(episodes[index]);
  return chosen;
}

// Below 2^53 the arithmetic was exact.
uint64_t as_count(double count) { return static_cast<uint64_t>(std::min(count, 0x1p52)); }

}  // namespace

// Every part of a frequent episode is frequent too.
uint64_t fewest_results_beyond(Search& search, const PatternList& events,
                               const PatternList& level) {
  const MiningRequest& request = search.request();
  const auto limit = static_cast<double>(search.call().settings().max_results);
  const uint32_t longest = std::min(request.selection.max_size, kLongestTried);
  if (!request.counting.parts_bound_the_count() || !request.counting.ordered ||
      std::exp2(longest) <= limit || level[0].codes.size() >= longest) {
    return 0;
  }
  double results = 0;
  for (PatternList followed = most_promising(search.call(), level); !followed.empty();) {
    Candidates candidates;
    for (size_t i = 0; i < followed.size(); ++i) {
      const Pattern episode = followed[i];
      results = std::max(results, Parts(episode.codes, search.is_anchored()).wanted_by(search));
      for (size_t j = 0; j < events.size() && episode.codes.size() < longest; ++j) {
        if (candidates.full() || !search.may_extend(episode.codes, events[j].codes[0])) continue;
        candidates.add(episode.codes, events[j].codes, episode.count);
      }
    }
    if (results > limit) break;
    PatternList longer;
    search.count(candidates, search.least_count(),
                 [&](const Pattern& found) { longer.add(found); });
    followed = most_promising(search.call(), longer);
  }
  return as_count(results);
}

uint64_t fewest_results(Call& call, const EventLog& log, const MiningRequest& request) {
  const Timeline& timeline = log.timeline();
  const Limits& limits = request.counting.limits;
  const uint32_t longest = std::min(request.selection.max_size, kLongestTried);
  if (limits.bounds_steps() || limits.max_span != kNoLimit || limits.min_gap > 0 ||
      !request.counting.ordered || request.starts_with == kNoCode || request.ends_with == kNoCode ||
      2 * std::pow(timeline.types(), longest) <= static_cast<double>(call.settings().max_results)) {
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
    const auto counts = sure_counts(call, timeline, events, frequency);
    for (uint32_t size = 1; size <= longest && counts[size] >= least; ++size) {
      results[index] += episodes_from(events.size(), size, request);
    }
  });
  return as_count(std::ranges::max(results));
}

}  // namespace pgp::episodes
