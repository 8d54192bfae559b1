// The four kernels of Archuleta et al. (2009): a thread or a block for each
// episode, reading the events from global memory or through a buffer in shared memory. A fifth is
// the block kernel on each type's rows, for the episodes that sweeps do not serve.
#include "cuda/common/warp.cuh"
#include "cuda/episodes/kernels.h"
#include "cuda/episodes/task_queue.cuh"

namespace pgp::gpu::episodes {
namespace {

constexpr unsigned kMaxBlockSize = 512;
constexpr Row kBufferRows = 8184;  // just under 32 kB, with the block's other shared memory
constexpr uint32_t kLocalCursors = 8;
// A thread may have to follow each cursor through all the rows of a launch.
constexpr size_t kCursorStepsPerLaunch = 1 << 18;

struct Batch {
  DeviceLog log;
  Frequency frequency;
  bool ordered;
  const Candidates::Group* groups;
  const Code* prefix_codes;
  const Code* extensions;
  const uint32_t* chosen;  // the candidates to count, if not all
  uint32_t group_count;
  uint32_t size;
  uint32_t longest;
  Cursor* spare_cursors;  // `longest` for each thread, if that is more than kLocalCursors
  const Row* min_starts;
  Progress* progress;
  uint8_t* ends;
  Row begin;  // this launch counts the occurrences that start at the rows [begin, end)
  Row end;
};

template <bool kBuffers>
struct ScanSource {
  static constexpr bool kBuffered = kBuffers;

  __device__ explicit ScanSource(const DeviceLog& device_log) : log(device_log) {}

  __device__ Cursor open(Code event) const { return {log.rank_of_type[event], 0, 0}; }

  __device__ void seek(Cursor& cursor, Row limit) const {
    for (Row row = cursor.row; row < limit; row = (row | (kTagGroup - 1)) + 1) {
      const Row first = row & ~(kTagGroup - 1);
      const bool in_buffer = kBuffered && first < buffer_end;
      const auto* group = reinterpret_cast<const uint4*>(in_buffer ? buffer + (first - buffer_begin)
                                                                   : log.tags + first);
      const unsigned found =
          (matches(group[0], cursor.key) | matches(group[1], cursor.key) << 4) >> (row - first);
      if (found != 0) {
        cursor.row = row + __ffs(found) - 1;
        return;
      }
    }
    cursor.row = greater(cursor.row, limit);
  }

  // Loads the next rows, and returns their end. All threads of the block must call this.
  __device__ Row load(Row begin, Row end) {
    if (!kBuffered) return end;
    extern __shared__ uint4 shared_tags[];
    buffer = reinterpret_cast<const uint32_t*>(shared_tags);
    buffer_begin = begin & ~(kTagGroup - 1);
    buffer_end = lesser<Row>(buffer_begin + kBufferRows, round_up(end, kTagGroup));
    __syncthreads();
    for (Row i = threadIdx.x; i < (buffer_end - buffer_begin) / 4; i += blockDim.x) {
      shared_tags[i] = reinterpret_cast<const uint4*>(log.tags + buffer_begin)[i];
    }
    __syncthreads();
    return lesser(buffer_end, end);
  }

  __device__ static unsigned matches(uint4 tags, uint32_t rank) {
    const auto is = [rank](uint32_t tag) { return tag >> kRecencyBits == rank ? 1U : 0U; };
    return is(tags.x) | is(tags.y) << 1 | is(tags.z) << 2 | is(tags.w) << 3;
  }

  const DeviceLog& log;
  const uint32_t* buffer = nullptr;
  Row buffer_begin = 0;
  Row buffer_end = 0;
};

struct IndexSource : ListSource {
  __device__ explicit IndexSource(const DeviceLog& log) : ListSource(log.lists) {}
  __device__ Row load(Row /*begin*/, Row end) { return end; }
};

// One thread's matcher for one candidate.
template <class Source>
class Reader {
 public:
  __device__ Reader(const Batch& batch, Source& source, uint32_t index, Cursor* local_cursors)
      : batch_(batch),
        candidate_(batch.chosen != nullptr ? batch.chosen[index] : index),
        group_(batch.groups[bisect<Row>(0, batch.group_count,
                                        [&](Row i) { return batch.groups[i].last > candidate_; })]),
        matcher_(batch.log.rows, source, batch.frequency, batch.ordered,
                 batch.longest <= kLocalCursors
                     ? local_cursors
                     : batch.spare_cursors + global_thread() * batch.longest,
                 group_.prefix_size + 1) {}

  __device__ Progress so_far() const {
    Progress progress = batch_.progress[candidate_];
    if (batch_.min_starts != nullptr)
      progress.min_start = greater(progress.min_start, batch_.min_starts[candidate_]);
    return progress;
  }
  __device__ void store(const Progress& progress) const { batch_.progress[candidate_] = progress; }
  __device__ void open(Row from) {
    matcher_.open(batch_.prefix_codes + group_.prefix_begin, batch_.extensions[candidate_], from);
  }
  __device__ Row from() const { return matcher_.from(); }

  // Returns the first row of the first occurrence, or kNoRow.
  __device__ Row count(Progress& progress, Row start_limit, bool marks_ends) {
    Row earliest = kNoRow;
    matcher_.count(progress, start_limit, [&](Row first, Row last) {
      earliest = lesser(earliest, first);
      if (marks_ends) batch_.ends[last - batch_.log.rows.begin] = 1;
    });
    return earliest;
  }

 private:
  const Batch& batch_;
  uint32_t candidate_;
  Candidates::Group group_;
  Matcher<Source> matcher_;
};

// Takes one task for the whole block, all of whose threads must call this.
__device__ unsigned take_for_block(TaskTaker& taker) {
  __shared__ unsigned task;
  __syncthreads();
  if (threadIdx.x == 0) task = taker.take();
  __syncthreads();
  return task;
}

template <class Source>
__global__ void __launch_bounds__(kMaxBlockSize)
    thread_per_episode(const __grid_constant__ Batch batch, const TaskQueue queue) {
  Source source(batch.log);
  Cursor cursors[kLocalCursors];
  TaskTaker taker(queue);
  for (unsigned task; (task = take_for_block(taker)) < queue.last;) {
    const uint32_t index = task * blockDim.x + threadIdx.x;
    const bool active = index < batch.size;
    Reader reader(batch, source, active ? index : 0, cursors);
    Progress progress = active ? reader.so_far() : Progress{};
    reader.open(batch.begin);
    for (Row row = batch.begin; row < batch.end;) {
      row = source.load(row, batch.end);
      if (active) reader.count(progress, row, batch.ends != nullptr);
    }
    if (active) reader.store(progress);
  }
}

// An exclusive scan, which all threads of the block must call. Zero must be the neutral value of
// `combine`. cub::BlockScan would need the block's size at compile time, and that is a setting.
template <class Combine>
__device__ Scanned<Row> scan_block(Row value, const Combine& combine) {
  __shared__ Row of_warp[kMaxBlockSize / kWarpSize];
  const Scanned<Row> in_warp = warp_scan(value, combine);
  __syncthreads();
  if (lane() == 0) of_warp[threadIdx.x / kWarpSize] = in_warp.all;
  __syncthreads();
  Scanned<Row> result{in_warp.before, 0};
  for (unsigned warp = 0; warp < blockDim.x / kWarpSize; ++warp) {
    if (warp == threadIdx.x / kWarpSize) result.before = combine(result.before, result.all);
    result.all = combine(result.all, of_warp[warp]);
  }
  return result;
}

// Each thread counts the occurrences that start in its share of the rows, on the guess that none
// reaches into it. A thread whose guess proves wrong counts again, until all agree.
template <class Source>
__global__ void __launch_bounds__(kMaxBlockSize)
    block_per_episode(const __grid_constant__ Batch batch, const TaskQueue queue) {
  const auto larger = [](Row a, Row b) { return greater(a, b); };
  const LogRange& rows = batch.log.rows;
  Source source(batch.log);
  Cursor cursors[kLocalCursors];
  TaskTaker taker(queue);
  for (unsigned index; (index = take_for_block(taker)) < queue.last;) {
    Reader reader(batch, source, index, cursors);
    Progress total = reader.so_far();
    Row count = 0;
    Row sequences = 0;
    for (Row begin = batch.begin; begin < batch.end;) {
      const Row end = source.load(begin, batch.end);
      const Row share = ceil_div(end - begin, blockDim.x);
      const Row own_begin = lesser(begin + threadIdx.x * share, end);
      const Row own_end = lesser(own_begin + share, end);

      Progress own;
      Row first = kNoRow;
      Row assumed = total.min_start;
      Scanned<Row> min_starts{};
      bool marks_ends = false;
      for (bool again = true;;) {
        if (again) {
          own = {assumed, 0, 0};
          reader.open(own_begin);
          first = reader.count(own, own_end, marks_ends);
        }
        if (marks_ends) break;
        min_starts = scan_block(own.count > 0 ? own.min_start : 0, larger);
        const Row min_start = greater(min_starts.before, total.min_start);
        // A higher min_start changes nothing if the first occurrence clears it.
        const bool cleared = own.count == 0 || rows.moment_begin[first] >= min_start;
        again = min_start < assumed || !cleared;
        if (again) assumed = min_start;
        if (__syncthreads_or(again) != 0) continue;
        if (own.count > 0) {
          const Row sequence_begin = rows.reach[first].sequence_begin;
          count += own.count;
          sequences +=
              own.sequences - (assumed <= sequence_begin && min_start > sequence_begin ? 1 : 0);
        }
        if (batch.ends == nullptr) break;
        again = marks_ends = true;
      }
      total.min_start = greater(total.min_start, min_starts.all);
      begin = greater(end, scan_block(reader.from(), larger).all);
    }
    total.count += scan_block(count, Plus()).all;
    total.sequences += scan_block(sequences, Plus()).all;
    if (threadIdx.x == 0) reader.store(total);
  }
}

template <class Kernel>
void run(const SliceWork& work, Kernel kernel, Batch batch, size_t tasks, unsigned threads,
         bool buffered) {
  Grid grid = resident_grid(work.call, kernel, tasks, threads,
                            buffered ? kBufferRows * sizeof(uint32_t) : 0);
  DeviceBuffer<Cursor> spare_cursors;
  if (batch.longest > kLocalCursors) {
    const size_t per_block = size_t{threads} * batch.longest;
    const size_t capacity = work.call.available_for(workspace::kGpuCursors) / sizeof(Cursor);
    grid.blocks.x = std::clamp<size_t>(capacity / per_block, 1, grid.blocks.x);
    spare_cursors = DeviceBuffer<Cursor>(work.call, per_block * grid.blocks.x);
  }
  batch.spare_cursors = spare_cursors.data();
  const size_t step = ceil_div(kCursorStepsPerLaunch, batch.longest);
  for (batch.end = batch.log.rows.begin; batch.end < batch.log.rows.end;) {
    batch.begin = batch.end;
    batch.end = std::min<size_t>(batch.begin + step, batch.log.rows.end);
    run_tasks(work.call, 0, tasks,
              [&](const TaskQueue& queue) { launch(work.call, kernel, grid, batch, queue); });
  }
}

}  // namespace

void count_by_matchers(const SliceWork& work, const EpisodeTuning& tuning, uint8_t* ends,
                       std::span<const uint32_t> chosen) {
  const Candidates& candidates = work.candidates;
  const DeviceBuffer<Candidates::Group> groups(work.call, candidates.groups());
  const DeviceBuffer<Code> prefix_codes(work.call, candidates.prefix_codes());
  const DeviceBuffer<Code> extensions(work.call, candidates.extensions());
  const DeviceBuffer<uint32_t> indexes(work.call, chosen);
  Batch batch{};
  batch.log = work.slice.log();
  batch.frequency = work.view.counting().frequency;
  batch.ordered = work.view.counting().ordered;
  batch.groups = groups.data();
  batch.prefix_codes = prefix_codes.data();
  batch.extensions = extensions.data();
  batch.chosen = indexes.data();
  batch.group_count = groups.size();
  batch.size = chosen.empty() ? candidates.size() : chosen.size();
  batch.longest = candidates.longest();
  batch.min_starts = work.min_starts;
  batch.progress = work.progress;
  batch.ends = ends;

  const unsigned threads = tuning.block_size;
  assert(threads % kWarpSize == 0 && threads <= kMaxBlockSize);
  const size_t blocks_of_candidates = ceil_div(batch.size, threads);
  switch (tuning.kernel) {
    case EpisodeKernel::kThread:
      return run(work, thread_per_episode<ScanSource<false>>, batch, blocks_of_candidates, threads,
                 false);
    case EpisodeKernel::kThreadBuffered:
      return run(work, thread_per_episode<ScanSource<true>>, batch, blocks_of_candidates, threads,
                 true);
    case EpisodeKernel::kBlock:
      return run(work, block_per_episode<ScanSource<false>>, batch, batch.size, threads, false);
    case EpisodeKernel::kBlockBuffered:
      return run(work, block_per_episode<ScanSource<true>>, batch, batch.size, threads, true);
    default:
      return run(work, block_per_episode<IndexSource>, batch, batch.size, threads, false);
  }
}

}  // namespace pgp::gpu::episodes
