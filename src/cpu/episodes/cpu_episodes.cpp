// Counts episodes on threads. A task is some of the candidates in some of the sequences, which are
// few enough to stay in the cache.
#include <atomic>
#include <cmath>

#include "core/exec/loops.h"
#include "cpu/episodes/sweeper.h"

namespace pgp::cpu::episodes {
namespace {

constexpr size_t kBytesPerRow = sizeof(Reach) + sizeof(Code) + sizeof(Row) + 1;
constexpr size_t kPartBytes = kMiB;
constexpr double kTasksPerThread = 6;
// The occurrences that are worth a task of their own.
constexpr double kLeastWork = 2000;

void add(Row& total, Row amount) {
  if (amount != 0) std::atomic_ref(total).fetch_add(amount, std::memory_order_relaxed);
}

Tally count_event(Call& call, const Timeline& timeline, Code event) {
  const std::span<const Row> rows = timeline.rows_of(event);
  const auto size = static_cast<Row>(rows.size());
  Tally tally{size, 0};
  for (Row position = 0, next = 0; position < size; ++tally.sequences) {
    if (tally.sequences % 65536 == 0) call.check();
    next = gallop(next, timeline.sequences(), [&](Code sequence) {
      return timeline.sequence_begin[sequence] > rows[position];
    });
    position =
        gallop(position, size, [&](Row i) { return rows[i] >= timeline.sequence_begin[next]; });
  }
  return tally;
}

class CpuProcessor : public Processor {
 public:
  explicit CpuProcessor(Call& call) : call_(call) {}

  Location location() const override { return Location::kHost; }

  void count(const LogView& view, const Candidates& candidates, std::span<Tally> tallies) override {
    std::ranges::fill(tallies, Tally{});
    const Candidates::Group* events = candidates.own_group(candidates.root());
    const size_t event_count = events != nullptr ? events->last : 0;
    const size_t grain = view.timeline().sequences() < 64 ? 4096 : 4;
    call_.parallel_ranges(event_count, grain, [&](size_t first, size_t last, unsigned) {
      for (size_t i = first; i < last; ++i) {
        tallies[i] = count_event(call_, view.timeline(), candidates.extensions()[i]);
      }
    });

    const auto record = [&](size_t candidate, const Progress& progress) {
      add(tallies[candidate].count, progress.count);
      add(tallies[candidate].sequences, progress.sequences);
    };
    if (event_count == candidates.size()) {
      call_.add_slices(1);
    } else if (!view.counting().ordered || candidates.are_long_and_apart()) {
      match(view, candidates, record);
    } else {
      sweep(view, candidates, Measure::kCounts, record);
    }
    if (view.counting().frequency == Frequency::kSequences) {
      for (Tally& tally : tallies) tally.count = tally.sequences;
    }
  }

  std::optional<Buffer<Continuation>> count_continuations(const LogView& view,
                                                          const Candidates& candidates) override {
    Buffer<Continuation> continuations(candidates.size(), {});
    sweep(view, candidates, Measure::kContinuations,
          [&](size_t candidate, const Progress& progress) {
            add(continuations[candidate].continued, progress.count);
            add(continuations[candidate].prefix_ends, progress.sequences);
          });
    return continuations;
  }

  Buffer<Row> find_ends(const LogView& view, const Candidates& candidate) override {
    const LogRange log = view.log_range(call_);
    const Buffer<Row> bounds = cut_into_parts(view.timeline(), part_rows(1));
    Vector<Buffer<Row>> found(bounds.size() - 1);
    call_.parallel_for(found.size(), [&](size_t part, unsigned) {
      Progress progress;
      HostMatcher(call_, view, log)
          .count(candidate.prefix_codes(), candidate.extensions()[0], bounds[part],
                 bounds[part + 1], progress, [&](Row, Row last) { found[part].push_back(last); });
    });
    return join_buffers(call_, found);
  }

 private:
  using Recorder = FunctionRef<void(size_t candidate, const Progress&)>;

  struct Task {
    Row begin;  // whole sequences
    Row end;
    uint32_t first;  // groups or candidates
    uint32_t last;
  };

  // Each part costs something for each candidate.
  size_t part_rows(size_t candidates) const {
    return call_.slice_bytes(std::max(kPartBytes, candidates * kBytesPerRow / 2)) / kBytesPerRow;
  }

  // Cuts between sequences, and returns the bounds.
  Buffer<Row> cut_into_parts(const Timeline& timeline, size_t rows) {
    Buffer<Row> bounds(1, 0);
    for (Code sequence = 0; sequence < timeline.sequences();) {
      sequence = gallop(sequence + 1, timeline.sequences(), [&](Code next) {
        return timeline.sequence_begin[next] >= bounds.back() + rows;
      });
      bounds.push_back(timeline.sequence_begin[sequence]);
    }
    call_.add_slices(bounds.size() - 1);
    return bounds;
  }

  // Makes tasks in which each group or candidate meets each row once. `work` is the running sum of
  // their work, from 0. Where the log has few parts, the groups or candidates are shared out too.
  Buffer<Task> make_tasks(const Timeline& timeline, size_t candidates,
                          std::span<const double> work) {
    const Buffer<Row> bounds = cut_into_parts(timeline, part_rows(candidates));
    const auto things = static_cast<uint32_t>(work.size() - 1);
    const double wanted = call_.threads() == 1 ? 1
                                               : std::min(kTasksPerThread * call_.threads(),
                                                          work.back() / kLeastWork);
    Buffer<Task> tasks;
    for (size_t part = 0; part + 1 < bounds.size(); ++part) {
      const double shares = wanted * (bounds[part + 1] - bounds[part]) / timeline.rows();
      const double share = work.back() / std::max(std::floor(shares), 1.0);
      for (uint32_t first = 0; first < things; first = tasks.back().last) {
        const uint32_t last =
            bisect<Row>(first + 1, things, [&](Row i) { return work[i] - work[first] >= share; });
        tasks.push_back({bounds[part], bounds[part + 1], first, last});
      }
    }
    return tasks;
  }

  void sweep(const LogView& view, const Candidates& candidates, Measure measure, Recorder record) {
    const Timeline& timeline = view.timeline();
    const LogRange log = view.log_range(call_);
    const std::span<const Candidates::Group> groups = candidates.groups();
    Buffer<double> work(1, 0);
    for (const Candidates::Group& group : groups) {
      work.push_back(work.back() + 1 + prefix_occurrences(timeline, candidates, group));
    }
    const Buffer<Task> tasks = make_tasks(timeline, candidates.size(), work);
    // A matcher cannot finish what continuations leave open.
    const size_t slice_rows =
        measure == Measure::kCounts ? 2 * part_rows(candidates.size()) + 1 : kNoRow;
    Vector<std::unique_ptr<Sweeper>> sweepers(call_.threads());
    call_.parallel_for(tasks.size(), [&](size_t index, unsigned thread) {
      const Task& task = tasks[index];
      auto& sweeper = sweepers[thread];
      if (!sweeper)
        sweeper = std::make_unique<Sweeper>(call_, view, log.reach, candidates, measure);
      const size_t first = groups[task.first].first;
      Buffer<Progress> progress(groups[task.last - 1].last - first, {});
      HostMatcher matcher(call_, view, log);
      for (Row begin = task.begin, end = 0; begin < task.end; begin = end) {
        end = std::min(end_of_slice(timeline, begin, slice_rows), task.end);
        sweeper->run({task.first, task.last, 0}, begin, end, progress);
        if (is_between_sequences(timeline, end)) continue;
        for (const Candidates::Group& group : groups.subspan(task.first, task.last - task.first)) {
          const Row from = first_crossing_start(log, true, group.prefix_size + 1, begin, end);
          for (size_t i = group.first; i < group.last && from < end; ++i) {
            matcher.count(candidates.prefix(group), candidates.extensions()[i], from, end,
                          progress[i - first], [](Row, Row) {});
          }
        }
      }
      for (size_t i = 0; i < progress.size(); ++i) record(first + i, progress[i]);
    });
  }

  // Counts all but the single events without the trie: each by itself, or by its unordered prefix.
  void match(const LogView& view, const Candidates& candidates, Recorder record) {
    const LogRange log = view.log_range(call_);
    Buffer<double> work(1, 0);
    for (const Candidates::Group& group : candidates.groups()) {
      const double occurrences = prefix_occurrences(view.timeline(), candidates, group);
      for (const Code code : candidates.extensions(group)) {
        const double seeks =
            std::min<double>(occurrences, view.timeline().rows_of(event_of(code)).size());
        work.push_back(work.back() + 1 + seeks * (group.prefix_size + 1));
      }
    }
    const Buffer<Task> tasks = make_tasks(view.timeline(), candidates.size(), work);
    Vector<std::unique_ptr<SetSweeper>> sweepers(call_.threads());
    call_.parallel_for(tasks.size(), [&](size_t index, unsigned thread) {
      const Task& task = tasks[index];
      const LogRange part{log.reach, log.moment_begin, task.begin, task.end};
      HostMatcher matcher(call_, view, part);
      const Candidates::Group* group = &candidates.groups()[candidates.group_of(task.first)];
      for (size_t first = task.first; first < task.last; first = group++->last) {
        if (group->prefix_size == 0) continue;
        const std::span<const Code> prefix = candidates.prefix(*group);
        const size_t last = std::min(group->last, task.last);
        const size_t swept =
            view.counting().ordered ? last : first_swept_set(view, candidates, *group, first, last);
        if (swept < last) {
          auto& sweeper = sweepers[thread];
          if (!sweeper) sweeper = std::make_unique<SetSweeper>(call_, view);
          const std::span<const Progress> counted =
              sweeper->count(part, prefix, candidates.extensions().subspan(swept, last - swept));
          for (size_t i = 0; i < counted.size(); ++i) record(swept + i, counted[i]);
        }
        for (size_t i = first; i < swept; ++i) {
          Progress progress;
          matcher.count(prefix, candidates.extensions()[i], task.begin, task.end, progress,
                        [](Row, Row) {});
          record(i, progress);
        }
      }
    });
  }

  Call& call_;
};

}  // namespace

}  // namespace pgp::cpu::episodes

std::unique_ptr<pgp::episodes::Processor> pgp::cpu::make_episode_processor(Call& call) {
  return std::make_unique<episodes::CpuProcessor>(call);
}
