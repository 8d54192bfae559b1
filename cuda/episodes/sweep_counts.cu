// Counting all extensions of a prefix in one sweep.
//
// An occurrence counts only if it starts at or after its extension's min_start, which the counted
// occurrences before it have raised. That is a serial dependency, yet the chunks of a list are
// swept at once. So each chunk guesses the min_starts at its start, by first running through a few
// occurrences of the chunk before. The guesses are then checked against what that chunk really
// left.
//
// Chunks that guessed wrong are swept again from the right values. A candidate that is still wrong
// after kRepairRounds of that is marked kUnsettled, and the host counts it.
#include "cuda/episodes/sweep.cuh"

namespace pgp::gpu::episodes {
namespace {

constexpr Row kRunUp = 32;
// In a periodic log a wrong guess is handed on from chunk to chunk. That is serial work, which a
// CPU core does better.
constexpr int kRepairRounds = 2;

// A tally packs the occurrences, the sequences that begin in the chunk and have one, and whether
// the sequence that the chunk begins in has one.
constexpr unsigned kSequencesShift = 15;
constexpr uint32_t kFieldMask = (1U << kSequencesShift) - 1;
constexpr uint32_t kInOpenSequence = 1U << 31;
static_assert(kMaxChunk <= kFieldMask);

struct Cell {
  Row entry_min_start;
  Row exit_min_start;
  uint32_t tally;
};

struct Cells {
  Cell* cells;
  const Row* min_starts;
  Measure measure;

  __device__ Cell& at(const Task& task, uint32_t chunk, uint32_t slot) const {
    return cells[task.band.first_cell + size_t{chunk} * task.band.slots + slot];
  }

  // Two min_starts that all the chunk's occurrences clear give the chunk the same count.
  __device__ bool guessed_wrong(const Task& task, uint32_t slot, Row first_start) const {
    if (task.chunk == 0 || measure == Measure::kSequences || measure == Measure::kContinuations) {
      return false;
    }
    return greater(at(task, task.chunk, slot).entry_min_start, first_start) !=
           greater(at(task, task.chunk - 1, slot).exit_min_start, first_start);
  }
};

struct Counter {
  __device__ void visit(const Window& window, Row row, uint32_t table_index, bool is_first) {
    if (table_index < kBandWidth && is_first) count(window, row, table_index);
  }
  __device__ void visit_list(const Window& window, uint32_t table_index, const Row* rows, Row) {
    count(window, rows[0], table_index);
  }
  __device__ void visit_packed(const Window& window, Row row, uint32_t table_index) {
    const Entry entry = entry_at(table, table_index);
    const Cleared cleared(lanes_alike(window.start >= entry.min_start, table_index), window.start,
                          next_min_start(window, row), entry.min_start);
    __syncwarp();
    if (cleared.begins_with_this_lane())
      table[table_index] = {cleared.min_start, entry.value + __popc(cleared.lanes)};
    __syncwarp();
    if (cleared.has_this_lane() && cleared.own_min_start <= window.sequence_begin) {
      atomicAdd(&table[table_index].value, one_sequence(window));
    }
  }

  __device__ void count(const Window& window, Row row, uint32_t table_index) {
    const Entry entry = table[table_index];
    if (window.start < entry.min_start) return;
    const uint32_t sequences = entry.min_start <= window.sequence_begin ? one_sequence(window) : 0;
    table[table_index] = {next_min_start(window, row), entry.value + 1 + sequences};
  }
  __device__ Row next_min_start(const Window& window, Row row) const {
    return (ends_raise_min_start ? row : window.start) + 1;
  }
  __device__ uint32_t one_sequence(const Window& window) const {
    return window.sequence_begin == open_sequence ? kInOpenSequence : 1U << kSequencesShift;
  }

  Entry* table;
  Row open_sequence;
  bool ends_raise_min_start;
};

// Two visitors with a table each.
struct CounterAndLister {
  __device__ void visit(const Window& window, Row row, uint32_t table_index, bool is_first) {
    lister.visit(window, row, table_index, is_first);
    counter.visit(window, row, table_index, is_first);
  }
  __device__ void visit_list(const Window& window, uint32_t table_index, const Row* rows,
                             Row count) {
    lister.visit_list(window, table_index, rows, count);
    counter.visit_list(window, table_index, rows, count);
  }
  __device__ void visit_packed(const Window& window, Row row, uint32_t table_index) {
    lister.visit_packed(window, row, table_index);
    counter.visit_packed(window, row, table_index);
  }

  Counter counter;
  Lister<false> lister;
};

template <bool kSizes>
__device__ auto visitor_for(const Task& task, const Counter& counter) {
  if constexpr (kSizes) {
    __shared__ Entry tables[kSweepWarps][kBandWidth];
    Entry* table = tables[threadIdx.x / kWarpSize];
    close_table(table);
    return CounterAndLister{counter, {table, nullptr, task.sweep.keep == Keep::kAll}};
  } else {
    return counter;
  }
}

// With `repairs` the kernel sweeps only the chunks that guessed wrong, from what the chunk before
// left.
template <bool kSizes, bool kSets>
__global__ void __launch_bounds__(kSweepThreads)
    count_chunks(const __grid_constant__ Sweep sweep, const Cells cells, const bool repairs,
                 uint64_t* sizes, const TaskQueue queue) {
  for_each_task(sweep, queue, [&](const Task& task, Workspace& workspace) {
    const Occurrence first = task.occurrence(task.first());
    const Row first_start = task.earliest_start();
    bool wrong = false;
    for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
      Row min_start = cells.min_starts != nullptr ? cells.min_starts[task.slot(i).target] : 0;
      if (repairs && task.chunk > 0) {
        wrong = wrong || cells.guessed_wrong(task, i, first_start);
        min_start = cells.at(task, task.chunk - 1, i).exit_min_start;
      }
      workspace.table[task.slot(i).table_index].min_start = min_start;
    }
    if (repairs && __any_sync(kFullWarp, wrong) == 0) return;

    const bool separately = cells.measure == Measure::kContinuations;
    // The rows around a minimal window give several starts, of which one may count.
    auto visitor =
        visitor_for<kSizes>(task, {workspace.table, sweep.log.rows.reach[first.end].sequence_begin,
                                   kSets || cells.measure == Measure::kNonOverlapped});
    const bool runs_up = task.chunk > 0 && !repairs && !separately;
    const Row bounds[] = {task.first() - (runs_up ? kRunUp : 0), task.first(), task.last()};
#pragma unroll 1
    for (int part = 0; part < 2; ++part) {
      const Row begin = part == 0 ? bounds[0] : bounds[1];
      const Row end = part == 0 ? bounds[1] : bounds[2];
      if constexpr (kSets) {
        SetSweep(task, workspace, visitor).run(begin, end);
      } else {
        WindowSweep(task, workspace, visitor, separately).run(begin, end);
      }
      __syncwarp();
      for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
        Entry& entry = workspace.table[task.slot(i).table_index];
        Cell& cell = cells.at(task, task.chunk, i);
        if (part == 0) {
          cell.entry_min_start = entry.min_start;
          entry.value = 0;
        } else {
          cell.exit_min_start = entry.min_start;
          cell.tally = entry.value;
        }
      }
      // The run-up belongs to the lists of the chunk before.
      if constexpr (kSizes) {
        if (part == 0) clear_sizes(task, visitor.lister.table);
      }
    }
    if constexpr (kSizes) store_sizes(task, visitor.lister.table, sizes);
  });
}

// A warp adds each task's tallies to `progress`. Without `progress` it only looks for wrong
// guesses.
__global__ void add_up_chunks(const __grid_constant__ Sweep sweep, const Cells cells,
                              const uint32_t tasks, unsigned* any_wrong, Progress* progress) {
  if (global_thread() / kWarpSize >= tasks) return;
  const Task task(sweep, global_thread() / kWarpSize);
  const Occurrence first = task.occurrence(task.first());
  const Row open_sequence = sweep.log.rows.reach[first.end].sequence_begin;
  const Row first_start = task.earliest_start();
  const auto was_counted_before = [&](uint32_t slot) {
    for (uint32_t chunk = task.chunk; chunk-- > 0;) {
      if (cells.at(task, chunk, slot).exit_min_start > open_sequence) return true;
      if (task.occurrence(chunk * task.band.chunk_size).end < open_sequence) break;
    }
    return false;
  };
  for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
    const bool wrong = cells.guessed_wrong(task, i, first_start);
    if (progress == nullptr) {
      if (wrong) *any_wrong = 1;
      continue;
    }
    Progress& total = progress[task.slot(i).target];
    const Cell cell = cells.at(task, task.chunk, i);
    if (wrong) atomicMax(&total.min_start, kUnsettled);
    if (cell.tally == 0) continue;
    atomicAdd(&total.count, cell.tally & kFieldMask);
    if (cells.measure == Measure::kContinuations) continue;
    atomicMax(&total.min_start, cell.exit_min_start);
    const bool opens = (cell.tally & kInOpenSequence) != 0 && !was_counted_before(i);
    const Row sequences = (cell.tally >> kSequencesShift & kFieldMask) + (opens ? 1 : 0);
    if (sequences > 0) atomicAdd(&total.sequences, sequences);
  }
}

// Counts single events. The blocks along x take the candidates, and those along y share the rows of
// each.
__global__ void count_rows(const DeviceLog log, const Code* events, const Row* min_starts,
                           Progress* progress) {
  const Row begin = log.lists.type_begin[events[blockIdx.x]];
  const Row end = log.lists.type_begin[events[blockIdx.x] + 1];
  const Row* rows = log.lists.rows_by_type;
  Progress& total = progress[blockIdx.x];
  Row sequences = 0;
  for (Row i = begin + blockIdx.y * blockDim.x + threadIdx.x; i < end;
       i += gridDim.y * blockDim.x) {
    const Row min_start =
        i > begin ? rows[i - 1] + 1 : (min_starts != nullptr ? min_starts[blockIdx.x] : 0);
    sequences += min_start <= log.rows.reach[rows[i]].sequence_begin ? 1 : 0;
    if (i + 1 == end) {
      total.count = end - begin;
      total.min_start = rows[i] + 1;
    }
  }
  if (sequences > 0) atomicAdd(&total.sequences, sequences);
}

}  // namespace

void count_single_events(const SliceWork& work, size_t count) {
  const DeviceBuffer<Code> events(work.call, work.candidates.extensions().first(count));
  const size_t shares = std::clamp<size_t>(work.slice.rows() / count / 512, 1, 1024);
  launch(work.call, count_rows, {dim3(count, shares), dim3(256)}, work.slice.log(), events.data(),
         work.min_starts, work.progress);
}

void count_extensions(const SliceWork& work, const SweepPlan& plan, const Sweep& sweep,
                      Measure measure, uint64_t* sizes) {
  const DeviceBuffer<Cell> memory(work.call, plan.cells());
  const Cells cells{memory.data(), work.min_starts, measure};
  const Grid adding = grid_for(size_t{plan.tasks()} * kWarpSize);
  const bool guesses = plan.tasks() > plan.bands().size() &&
                       (measure == Measure::kNonOverlapped || measure == Measure::kMinimal);
  for (int round = 0;; ++round) {
    auto kernel =
        round == 0 && sizes != nullptr ? count_chunks<true, false> : count_chunks<false, false>;
    if (sweep.keep == Keep::kMinimalWindows) kernel = count_chunks<false, true>;
    const Grid sweeping = sweep_grid(work.call, kernel, plan.tasks());
    run_tasks(work.call, 0, plan.tasks(), [&](const TaskQueue& queue) {
      launch(work.call, kernel, sweeping, sweep, cells, round > 0, sizes, queue);
    });
    if (!guesses || round == kRepairRounds) break;
    DeviceBuffer<unsigned> flag(work.call, 1);
    flag.zero();
    launch(work.call, add_up_chunks, adding, sweep, cells, plan.tasks(), flag.data(), nullptr);
    unsigned any_wrong = 0;
    flag.download(work.call, {&any_wrong, 1});
    if (any_wrong == 0) break;
  }
  launch(work.call, add_up_chunks, adding, sweep, cells, plan.tasks(), nullptr, work.progress);
}

}  // namespace pgp::gpu::episodes
