// The counts come from the processors. Lags and baseline rates need the times at every trigger, so
// the threads list each antecedent's ends for them, as in windows.h.
#include "core/episodes/rule_measures.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/episodes/episodes.h"

namespace pgp::episodes {
namespace {

// The baseline of a rule: the probability that its consequent follows an arbitrary instant of a
// sequence within a given wait.
//
// Each row of the event covers the instants from which it is at most that wait away. Rows cover
// equally much, but none more than the distance from the row before. With those distances sorted
// and summed, the cover for any wait takes one binary search.
class BaselineRate {
 public:
  BaselineRate(Call& call, const Timeline& timeline, Code event, uint64_t min_gap, TimeAxis axis)
      : timeline_(timeline),
        unit_(axis == TimeAxis::kDiscrete ? 1 : 0),
        shortest_(std::max(min_gap, unit_)) {
    const std::span<const Row> rows = timeline.rows_of(event);
    distances_.resize(rows.size());
    sums_.resize(rows.size());
    Code sequence = 0;
    for (size_t first = 0, last = 0; first < rows.size(); first = last) {
      sequence = timeline.sequence_of(rows[first], sequence);
      uint64_t passed = 0;  // the instants that the rows so far come late enough for
      for (; last < rows.size() && rows[last] < timeline.sequence_begin[sequence + 1]; ++last) {
        if (last % 65536 == 0) call.check();
        const uint64_t age = timeline.elapsed(timeline.sequence_begin[sequence], rows[last]);
        const uint64_t instants = age < shortest_ ? 0 : age - shortest_ + unit_;
        distances_[last] = instants - std::exchange(passed, instants);
      }
      call.check();
      sort_any(call, std::span(distances_).subspan(first, last - first));
      uint64_t sum = 0;
      for (size_t i = first; i < last; ++i) {
        if (i % 65536 == 0) call.check();
        sums_[i] = sum += distances_[i];
      }
    }
  }

  // How many instants the event follows after a wait from min_gap to `longest`. The event's rows in
  // that sequence are [first, last) of Timeline::rows_of().
  uint64_t covered(Row first, Row last, uint64_t longest) const {
    if (longest < shortest_) return 0;
    const uint64_t each = longest - shortest_ + unit_;
    const Row wide = bisect(first, last, [&](Row i) { return distances_[i] >= each; });
    return (wide > first ? sums_[wide - 1] : 0) + (last - wide) * each;
  }

  // How many instants a sequence has.
  double instants_of(Code sequence) const {
    const Row* begin = &timeline_.sequence_begin[sequence];
    return static_cast<double>(timeline_.elapsed(begin[0], begin[1] - 1)) +
           static_cast<double>(unit_);
  }

 private:
  const Timeline& timeline_;
  uint64_t unit_;      // the length of one instant
  uint64_t shortest_;  // wait
  // For each row of the event, in order of size within each sequence.
  Buffer<uint64_t> distances_;
  Buffer<uint64_t> sums_;  // of the sequence's distances up to this one
};

// Sequences are numbered in the order of the input's rows. A sum in fixed point does not depend on
// that order.
class ProbabilitySum {
 public:
  void add(double probability) { total_ += static_cast<unsigned __int128>(probability * kScale); }
  double value() const { return static_cast<double>(total_) / kScale; }

 private:
  static constexpr double kScale = 0x1p95;  // there are fewer than 2^32 triggers

  unsigned __int128 total_ = 0;
};

// The ends of one antecedent after another, on one thread.
class Triggers {
 public:
  Triggers(Call& call, const LogView& view, const Reach* reach)
      : call_(call), timeline_(view.timeline()), counting_(view.counting()), reach_(reach) {}

  // The antecedent must outlive the next use.
  void list(std::span<const Code> antecedent) {
    size_t done = listed_.size();
    if (done == 0 || done > antecedent.size() ||
        !std::ranges::equal(listed_, antecedent.first(done))) {
      ends_.clear();
      for (const Row row : rows_of(antecedent[0])) add(ends_, {timeline_.moment_begin[row], row});
      done = 1;
    }
    for (; done < antecedent.size() && !ends_.empty(); ++done) extend(antecedent[done]);
    listed_ = antecedent;
  }

  // Measures all but the count. `baseline` is null if none is wanted, or if the log lacks the
  // consequent.
  RuleMeasures measure(Code consequent, const BaselineRate* baseline) {
    const std::span<const Row> rows = rows_of(consequent);
    const auto place_from = [&](Row position, Row row) {
      return gallop(position, rows.size(), [&](Row i) { return rows[i] >= row; });
    };
    RuleMeasures measures;
    ProbabilitySum expected_hits;
    lags_.clear();
    Code sequence = 0;
    Row next = 0;
    for (size_t i = 0; i < ends_.size();) {
      sequence = timeline_.sequence_of(ends_[i].end, sequence);
      const Row sequence_end = timeline_.sequence_begin[sequence + 1];
      const Row first = next = place_from(next, timeline_.sequence_begin[sequence]);
      const Row last = place_from(first, sequence_end);
      const size_t hits_before = lags_.size();
      unsigned __int128 covered = 0;
      for (; i < ends_.size() && ends_[i].end < sequence_end; ++i) {
        if (i % 16384 == 0) call_.check();
        if (first == last) continue;
        const Window window = window_after(ends_[i], reach_);
        next = place_from(next, window.begin);
        if (next < last && rows[next] < window.end)
          lags_.push_back(timeline_.elapsed(ends_[i].end, rows[next]));
        if (baseline != nullptr) covered += baseline->covered(first, last, longest_wait(ends_[i]));
      }
      if (covered > 0)
        expected_hits.add(static_cast<double>(covered) / baseline->instants_of(sequence));
      ++measures.triggers;
      measures.hits += lags_.size() > hits_before ? 1 : 0;
    }
    if (counting_.frequency != Frequency::kSequences) {
      measures.triggers = ends_.size();
      measures.hits = lags_.size();
    }
    measures.expected_hits = expected_hits.value();
    if (!lags_.empty()) measures.lags = lag_percentiles();
    return measures;
  }

 private:
  std::span<const Row> rows_of(Code event) const {
    return event < timeline_.types() ? timeline_.rows_of(event) : std::span<const Row>();
  }

  void add(Buffer<Occurrence>& list, Occurrence occurrence) {
    if (list.size() % 65536 == 0) call_.check();
    list.push_back(occurrence);
  }

  void extend(Code event) {
    const std::span<const Row> rows = rows_of(event);
    longer_.clear();
    Row position = 0;
    for (size_t i = 0; i < ends_.size(); ++i) {
      if (i % 16384 == 0) call_.check();
      Window window = window_after(ends_[i], reach_);
      if (i + 1 < ends_.size()) window.end = std::min(window.end, reach_[ends_[i + 1].end].after);
      position = gallop(position, rows.size(), [&](Row at) { return rows[at] >= window.begin; });
      for (; position < rows.size() && rows[position] < window.end; ++position)
        add(longer_, {window.start, rows[position]});
    }
    std::swap(ends_, longer_);
  }

  uint64_t longest_wait(const Occurrence& trigger) const {
    const Limits& limits = counting_.limits;
    if (limits.max_span == kNoLimit) return limits.max_gap;
    return std::min(limits.max_gap,
                    limits.max_span - timeline_.elapsed(trigger.start, trigger.end));
  }

  // Picks the lags as percentile_disc does.
  std::array<uint64_t, kLagPercentiles.size()> lag_percentiles() {
    std::array<uint64_t, kLagPercentiles.size()> picked{};
    size_t done = 0;  // no lag before this one is longer than any from it on
    for (size_t i = 0; i < picked.size(); ++i) {
      const double rank = std::ceil(kLagPercentiles[i] * static_cast<double>(lags_.size()));
      const size_t own = static_cast<size_t>(rank) - 1;
      select_nth(call_, std::span(lags_).subspan(done), own - done);
      picked[i] = lags_[done = own];
    }
    return picked;
  }

  Call& call_;
  const Timeline& timeline_;
  const Counting& counting_;
  const Reach* reach_;
  std::span<const Code> listed_;
  Buffer<Occurrence> ends_;
  Buffer<Occurrence> longer_;
  Buffer<uint64_t> lags_;
};

// The rules' consequents, sorted and distinct, without those that the log lacks.
Buffer<Code> consequents_of(Call& call, const Timeline& timeline, const PatternList& rules) {
  Buffer<Code> events;
  for (size_t i = 0; i < rules.size(); ++i) {
    call.check();
    if (rules[i].codes.back() < timeline.types()) events.push_back(rules[i].codes.back());
  }
  parallel_sort(call, std::span(events));
  events.resize(std::unique(events.begin(), events.end()) - events.begin());
  return events;
}

}  // namespace

Buffer<RuleMeasures> measure_rules(Call& call, Processors<Processor>& processors,
                                   const EventLog& log, const Counting& counting, TimeAxis axis,
                                   const PatternList& rules) {
  const Buffer<Tally> tallies = count(call, processors, log, counting, rules);
  call.begin_phase("measuring rules");
  const Timeline& timeline = log.timeline();
  const Buffer<Code> consequents =
      has_baseline(counting) ? consequents_of(call, timeline, rules) : Buffer<Code>();
  Vector<std::optional<BaselineRate>> baselines(consequents.size());
  call.parallel_for(baselines.size(), [&](size_t i, unsigned) {
    baselines[i].emplace(call, timeline, consequents[i], counting.limits.min_gap, axis);
  });
  const auto baseline_of = [&](Code event) -> const BaselineRate* {
    const size_t i = std::ranges::lower_bound(consequents, event) - consequents.begin();
    return i < baselines.size() && consequents[i] == event ? &*baselines[i] : nullptr;
  };

  const auto antecedent_of = [&](size_t i) {
    return rules[i].codes.first(rules[i].codes.size() - 1);
  };
  Buffer<size_t> order = iota_buffer<size_t>(call, rules.size());
  parallel_sort(call, std::span(order), [&](size_t a, size_t b) {
    check_if_long(call, std::min(rules[a].codes.size(), rules[b].codes.size()));
    return std::ranges::lexicographical_compare(antecedent_of(a), antecedent_of(b));
  });
  const LogView view(call, log, counting);
  const Reach* reach = view.log_range(call).reach;
  Buffer<RuleMeasures> measures(rules.size());
  const size_t grain = std::clamp<size_t>(rules.size() / (size_t{8} * call.threads()), 1, 64);
  call.parallel_ranges(rules.size(), grain, [&](size_t first, size_t last, unsigned) {
    call.set_progress(static_cast<double>(first) / static_cast<double>(rules.size()));
    Triggers triggers(call, view, reach);
    for (const size_t i : std::span(order).subspan(first, last - first)) {
      triggers.list(antecedent_of(i));
      const Code consequent = rules[i].codes.back();
      measures[i] = triggers.measure(consequent, baseline_of(consequent));
      measures[i].count = tallies[i].count;
    }
  });
  return measures;
}

}  // namespace pgp::episodes
