#include "core/episodes/counter.h"

#include <algorithm>
#include <compare>
#include <stdexcept>

#include "core/exec/loops.h"
#include "core/exec/sort.h"

namespace pgp::episodes {

void Candidates::add(std::span<const Code> events, std::span<const Code> more, Row prefix_count) {
  if (more.empty()) return;
  const auto before = groups_.empty() ? std::span<const Code>() : prefix(groups_.back());
  const size_t shared = std::ranges::mismatch(events, before).in1 - events.begin();
  if (groups_.empty() || shared < events.size() || shared < before.size()) {
    groups_.push_back({static_cast<uint32_t>(prefix_codes_.size()),
                       static_cast<uint32_t>(events.size()), static_cast<uint32_t>(size()), 0,
                       prefix_count});
    prefix_codes_.append(events);
    longest_ = std::max(longest_, events.size() + 1);
    trie_nodes_ += events.size() - shared;
    has_joins_ = has_joins_ || std::ranges::any_of(events.subspan(shared), joins);
  }
  has_joins_ = has_joins_ || joins(more.back());
  extensions_.append(more);
  groups_.back().last = size();
}

void Candidates::clear() {
  groups_.clear();
  prefix_codes_.clear();
  extensions_.clear();
  longest_ = 0;
  trie_nodes_ = 0;
  has_joins_ = false;
}

Candidates Candidates::part(size_t first, size_t last) const {
  Candidates copy;
  copy.grows_from_ = grows_from_;
  for (size_t index = group_of(first); first < last; ++index) {
    const Group& group = groups_[index];
    const size_t end = std::min<size_t>(group.last, last);
    copy.add(prefix(group), extensions().subspan(first, end - first), group.prefix_count);
    first = end;
  }
  return copy;
}

size_t Candidates::group_of(size_t candidate) const {
  return bisect<Row>(0, groups_.size(), [&](Row index) { return groups_[index].last > candidate; });
}

uint32_t Candidates::end_of_child(const Node& node, uint32_t first) const {
  const auto code_of = [&](uint32_t index) { return prefix(groups_[index])[node.depth]; };
  return gallop(first + 1, node.last, [&](Row index) { return code_of(index) > code_of(first); });
}

void leave_out(std::span<const Code> pattern, size_t position, Buffer<Code>& part) {
  part.assign(pattern.first(position));
  part.append(pattern.subspan(position + 1));
  if (!joins(pattern[position]) && position < part.size())
    part[position] = event_of(part[position]);
}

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

// Moving one cursor costs about as much as visiting this many rows.
constexpr double kRowsPerSeek = 8;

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
    if (!results) throw std::logic_error("the CPU declined to count continuations");
    return std::move(*results);
  });
}

size_t first_swept_set(const LogView& view, const Candidates& candidates,
                       const Candidates::Group& group, size_t first, size_t last) {
  const Timeline& timeline = view.timeline();
  const auto rows_of = [&](Code type) {
    return static_cast<double>(timeline.rows_of(type).size());
  };
  const std::span<const Code> prefix = candidates.prefix(group);
  // A sweep adds only new events. A sorted prefix's first extension alone can repeat one.
  if (candidates.extensions()[first] == prefix.back()) ++first;

  double rarest = timeline.rows();
  for (const Code type : prefix) rarest = std::min(rarest, rows_of(type));
  // A matcher that counts sequences leaves each at its first occurrence.
  const bool leaves_early = view.counting().frequency == Frequency::kSequences;
  const double most_tries = leaves_early ? std::min<double>(rarest, timeline.sequences()) : rarest;
  double tries = 0;
  for (const Code event : candidates.extensions().subspan(first, last - first)) {
    tries += std::min(most_tries, rows_of(event));
  }

  const double size = group.prefix_size;
  const double windows = leaves_early ? rarest : prefix_occurrences(timeline, candidates, group);
  const double rows = std::min(2 * windows * view.typical_window(), size * timeline.rows());
  const double seeks = (rarest + 2 * windows) * size;
  return seeks + rows / kRowsPerSeek < tries * (size + 1) ? first : last;
}

}  // namespace pgp::episodes
