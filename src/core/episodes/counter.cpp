#include "core/episodes/counter.h"

#include <algorithm>
#include <cassert>
#include <compare>

#include "core/exec/loops.h"
#include "core/exec/sort.h"

namespace pgp::episodes {
namespace {

// Seconds for each part of the work.
struct Rates {
  double batch;  // for each event of the longest candidate that has to be swept
  double candidate;
  double occurrence;  // of a prefix
  double window_row;
  double seek;   // for one event in its type's rows
  double reach;  // for each row of the log, once for a set of limits
};

// The CPU's rates are for one core.
constexpr Rates kCpuRates{2e-6, 20e-9, 14e-9, 2e-9, 25e-9, 12e-9};

// The GPU's rates are estimates, not measurements. The host plans each candidate.
Rates rates_of(const GpuProfile& gpu) {
  return {.batch = 18 * gpu.launch_seconds,
          .candidate = 6e-9,
          .occurrence = 2000 / gpu.scalar_rate,
          .window_row = 67 / gpu.scalar_rate,
          .seek = 480 / gpu.memory_bandwidth,
          .reach = 240 / gpu.memory_bandwidth};
}

constexpr size_t kUploadedBytesPerRow = 20;

struct Work {
  double occurrences = 0;
  double window_rows = 0;
  double seeks = 0;
};

Work work_of(const LogView& view, const Candidates& candidates) {
  const Timeline& timeline = view.timeline();
  const auto rows_of = [&](Code code) {
    return static_cast<double>(timeline.rows_of(event_of(code)).size());
  };
  Work work;
  for (const Candidates::Group& group : candidates.groups()) {
    const auto extensions = candidates.extensions(group);
    if (group.prefix_size == 0) {
      for (Code type : extensions)
        work.seeks += std::min<double>(rows_of(type), timeline.sequences());
      continue;
    }
    const double occurrences = prefix_occurrences(timeline, candidates, group);
    if (view.counting().ordered && !candidates.are_long_and_apart()) {
      const double window =
          std::min(view.typical_window(), 32.0 * static_cast<double>(extensions.size()));
      // Under a max_gap every end of a prefix is kept, and they multiply with its length.
      const double ends =
          occurrences * (view.counting().limits.bounds_steps() ? group.prefix_size : 1);
      work.occurrences += ends;
      work.window_rows += std::min<double>(ends * window, timeline.rows());
    } else {
      for (Code type : extensions) {
        work.seeks += std::min(occurrences, rows_of(type)) * (group.prefix_size + 1);
      }
    }
  }
  return work;
}

bool before_as_candidate(std::span<const Code> a, std::span<const Code> b) {
  const auto order =
      std::lexicographical_compare_three_way(a.begin(), a.end() - 1, b.begin(), b.end() - 1);
  return std::is_neq(order) ? std::is_lt(order) : a.back() < b.back();
}

// Has answer(candidates) work through the distinct episodes, a batch at a time.
template <class Result, class Answer>
Buffer<Result> answer_in_order(Call& call, const PatternList& episodes, const Answer& answer) {
  Buffer<size_t> order = iota_buffer<size_t>(call, episodes.size());
  const auto before = [&](size_t a, size_t b) {
    check_if_long(call, std::min(episodes[a].codes.size(), episodes[b].codes.size()));
    return before_as_candidate(episodes[a].codes, episodes[b].codes);
  };
  for (size_t i = 1; i < order.size(); ++i) {
    call.check();
    if (!before(i, i - 1)) continue;
    parallel_sort(call, std::span(order), before);
    break;
  }

  Buffer<Result> results(episodes.size());
  Candidates candidates;
  Buffer<uint32_t> candidate_of;
  for (size_t first = 0; first < order.size(); first += candidate_of.size()) {
    candidates.clear();
    candidate_of.clear();
    for (size_t i = first; i < order.size() && !candidates.full(); ++i) {
      call.check();
      const auto events = episodes[order[i]].codes;
      if (i == first || !std::ranges::equal(events, episodes[order[i - 1]].codes)) {
        candidates.add(events.first(events.size() - 1), events.last(1));
      }
      candidate_of.push_back(candidates.size() - 1);
    }
    const Buffer<Result> answers = answer(candidates);
    for (size_t i = 0; i < candidate_of.size(); ++i) {
      call.check();
      results[order[first + i]] = answers[candidate_of[i]];
    }
  }
  return results;
}

}  // namespace

bool is_between_sequences(const Timeline& timeline, Row row) {
  return row == timeline.rows() || timeline.sequence_begin[timeline.sequence_of(row)] == row;
}

Row end_of_slice(const Timeline& timeline, Row begin, size_t most_rows) {
  if (most_rows >= timeline.rows() - begin) return timeline.rows();
  const auto full = static_cast<Row>(begin + most_rows);
  const Row sequence_begin = timeline.sequence_begin[timeline.sequence_of(full)];
  if (sequence_begin > begin) return sequence_begin;
  if (timeline.moment_begin[full] > begin) return timeline.moment_begin[full];
  return gallop(full, timeline.rows(), [&](Row row) { return timeline.moment_begin[row] > begin; });
}

Row first_crossing_start(const LogRange& log, bool ordered, size_t size, Row begin, Row end) {
  if (size == 1) return end;
  begin = gallop_back(begin, end, [&](Row row) { return log.reach[row].span_end > end; });
  if (!ordered) return begin;
  Row start = end;
  for (size_t step = 1; step < size && start > begin; ++step) {
    start = gallop_back(begin, start, [&](Row row) { return log.reach[row].until > start; });
  }
  return start;
}

Cost Counter::cost_of(const Candidates& candidates) const {
  const Work work = work_of(view_, candidates);
  const auto seconds = [&](const Rates& rates, double threads, bool has_reach, size_t most_sweeps) {
    const double reach = has_reach ? 0 : rates.reach * view_.timeline().rows();
    return rates.batch * static_cast<double>(std::min(candidates.longest(), most_sweeps)) +
           (rates.candidate * static_cast<double>(candidates.size()) +
            rates.occurrence * work.occurrences + rates.window_row * work.window_rows +
            rates.seek * work.seeks + reach) /
               threads;
  };
  const GpuProfile& gpu = call_.gpu_profile();
  const bool resident = view_.log().derived().bytes(Location::kGpu) > 0;
  const bool has_reach = candidates.longest() == 1 || view_.has_log_range();
  return {
      .cpu = seconds(kCpuRates, call_.threads(), has_reach, 16),
      .gpu = seconds(rates_of(gpu), 1, resident, gpu_has_lists_ ? 2 : 16),
      .upload = resident ? 0 : gpu.upload_seconds(kUploadedBytesPerRow * view_.timeline().rows())};
}

Buffer<Tally> Counter::count(const Candidates& candidates) {
  Buffer<Tally> tallies(candidates.size());
  if (candidates.empty()) return tallies;
  Processor& processor = processors_.pick(cost_of(candidates));
  processor.count(view_, candidates, tallies);
  gpu_has_lists_ = processor.location() == Location::kGpu && view_.counting().ordered &&
                   candidates.grows_from() > 0;
  return tallies;
}

Buffer<Row> Counter::find_ends(std::span<const Code> episode) {
  Candidates candidate;
  candidate.add(episode.first(episode.size() - 1), episode.last(1));
  Cost cost = cost_of(candidate);
  // One episode keeps only one of the GPU's multiprocessors busy.
  cost.gpu += 1e-9 * view_.timeline().rows();
  return processors_.pick(cost).find_ends(view_, candidate);
}

Buffer<Tally> Counter::count(const PatternList& episodes) {
  return answer_in_order<Tally>(call_, episodes,
                                [&](const Candidates& candidates) { return count(candidates); });
}

Buffer<Continuation> Counter::count_continuations(const PatternList& episodes) {
  return answer_in_order<Continuation>(call_, episodes, [&](const Candidates& candidates) {
    auto results = processors_.pick(cost_of(candidates)).count_continuations(view_, candidates);
    if (!results) results = processors_.cpu().count_continuations(view_, candidates);
    assert(results);
    return std::move(results).value_or(Buffer<Continuation>());
  });
}

}  // namespace pgp::episodes
