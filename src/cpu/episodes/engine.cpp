// Counts episodes on threads. A task is some of the candidates in some of the sequences, which are
// few enough to stay in the cache.
#include "cpu/episodes/engine.h"

#include <atomic>

#include "core/episodes/host_matcher.h"
#include "cpu/episodes/sweeper.h"

namespace pgp::cpu {
namespace {

using namespace episodes;
using episode_sweep::Measure;
using episode_sweep::Sweeper;

constexpr size_t kBytesPerRow = sizeof(Reach) + sizeof(Code) + sizeof(Row) + 1;
constexpr size_t kPartBytes = kMiB;
constexpr size_t kTasksPerThread = 8;

void add(Row& total, Row amount) {
  if (amount != 0) std::atomic_ref(total).fetch_add(amount, std::memory_order_relaxed);
}

Tally count_event(Call& call, const Timeline& timeline, Code event) {
  const std::span<const Row> rows = timeline.rows_of(event);
  const auto size = static_cast<Row>(rows.size());
  Tally tally{size, 0};
  for (Row place = 0, next = 0; place < size; ++tally.sequences) {
    if (tally.sequences % 65536 == 0) call.check();
    next = gallop(next, timeline.sequences(),
                  [&](Code sequence) { return timeline.sequence_begin[sequence] > rows[place]; });
    place = gallop(place, size, [&](Row i) { return rows[i] >= timeline.sequence_begin[next]; });
  }
  return tally;
}

class CpuEngine : public Engine {
 public:
  explicit CpuEngine(Call& call) : call_(call) {}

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
      match(view, candidates, event_count, record);
    } else {
      sweep(view, candidates, Measure::kCounts,
            [&](const Candidates::Group& group, Row, std::span<const Progress> counted) {
              for (size_t i = 0; i < counted.size(); ++i) record(group.first + i, counted[i]);
            });
    }
    if (view.counting().frequency == Frequency::kSequences) {
      for (Tally& tally : tallies) tally.count = tally.sequences;
    }
  }

  bool count_continuations(const LogView& view, const Candidates& candidates,
                           std::span<Continuation> continuations) override {
    std::ranges::fill(continuations, Continuation{});
    sweep(view, candidates, Measure::kContinuations,
          [&](const Candidates::Group& group, Row ends, std::span<const Progress> counted) {
            for (size_t i = 0; i < counted.size(); ++i) {
              add(continuations[group.first + i].continued, counted[i].count);
              add(continuations[group.first + i].prefix_ends, ends);
            }
          });
    return true;
  }

  Buffer<Row> find_ends(const LogView& view, const Candidates& candidate) override {
    const Stretch log = view.stretch(call_);
    const Buffer<Row> bounds = cut_into_parts(view.timeline(), 1);
    Vector<Buffer<Row>> found(bounds.size() - 1);
    call_.parallel_for(found.size(), [&](size_t part, unsigned) {
      Progress progress;
      HostMatcher(call_, view, log)
          .count(candidate.prefix_codes(), candidate.extensions()[0], bounds[part],
                 bounds[part + 1], progress, [&](Row, Row last) { found[part].push_back(last); });
    });
    Buffer<Row> ends;
    for (Buffer<Row>& part : found) {
      call_.check();
      ends.append(std::exchange(part, {}));
    }
    return ends;
  }

 private:
  // Cuts between sequences, and returns the bounds. Each part costs something for each candidate.
  Buffer<Row> cut_into_parts(const Timeline& timeline, size_t candidates) {
    const size_t rows =
        call_.slice_bytes(std::max(kPartBytes, candidates * kBytesPerRow / 2)) / kBytesPerRow;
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

  // Runs body(first, last, begin, end, thread) so that each of `count` things meets each row once.
  template <class Body>
  void for_each_task(const Timeline& timeline, size_t candidates, size_t count, const Body& body) {
    const Buffer<Row> bounds = cut_into_parts(timeline, candidates);
    struct Task {
      Row begin;
      Row end;
      size_t first;
      size_t last;
    };
    // A long sequence is shared out by candidates instead.
    const size_t task_rows = std::max<size_t>(timeline.rows() / (call_.threads() * kTasksPerThread),
                                              ceil_div(1 << 15, count));
    Buffer<Task> tasks;
    for (size_t part = 0; part + 1 < bounds.size(); ++part) {
      const size_t shares =
          call_.threads() == 1 ? 1 : (bounds[part + 1] - bounds[part]) / task_rows;
      const size_t share = ceil_div(count, std::max<size_t>(shares, 1));
      for (size_t first = 0; first < count; first += share) {
        tasks.push_back({bounds[part], bounds[part + 1], first, std::min(count, first + share)});
      }
    }
    call_.parallel_for(tasks.size(), [&](size_t index, unsigned thread) {
      const Task& task = tasks[index];
      body(task.first, task.last, task.begin, task.end, thread);
    });
  }

  void sweep(const LogView& view, const Candidates& candidates, Measure measure,
             Sweeper::Report report) {
    const Reach* reach = view.stretch(call_).reach;
    Vector<std::unique_ptr<Sweeper>> sweepers(call_.threads());
    for_each_task(view.timeline(), candidates.size(), candidates.groups().size(),
                  [&](uint32_t first, uint32_t last, Row begin, Row end, unsigned thread) {
                    auto& sweeper = sweepers[thread];
                    if (!sweeper) {
                      sweeper = std::make_unique<Sweeper>(call_, view, reach, candidates, measure);
                    }
                    sweeper->run({first, last, 0}, begin, end, report);
                  });
  }

  // Counts each candidate from `skipped` on by itself.
  void match(const LogView& view, const Candidates& candidates, size_t skipped,
             FunctionRef<void(size_t, const Progress&)> record) {
    const Stretch log = view.stretch(call_);
    for_each_task(view.timeline(), candidates.size(), candidates.size() - skipped,
                  [&](size_t first, size_t last, Row begin, Row end, unsigned) {
                    HostMatcher matcher(call_, view, {log.reach, log.moment_begin, begin, end});
                    const Candidates::Group* group =
                        &candidates.groups()[candidates.group_of(first + skipped)];
                    for (size_t i = first + skipped; i < last + skipped; ++i) {
                      if (i == group->last) ++group;
                      Progress progress;
                      matcher.count(candidates.prefix(*group), candidates.extensions()[i], begin,
                                    end, progress, [](Row, Row) {});
                      record(i, progress);
                    }
                  });
  }

  Call& call_;
};

}  // namespace

std::unique_ptr<episodes::Engine> make_episode_engine(Call& call) {
  return std::make_unique<CpuEngine>(call);
}

}  // namespace pgp::cpu
