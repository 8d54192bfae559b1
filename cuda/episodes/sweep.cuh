// One warp's sweep over the windows of a chunk of a prefix's occurrences; see windows.h. The
// windows are taken in order, and the lanes share the rows of each.
#pragma once

#include "cuda/episodes/sweep_plan.h"
#include "cuda/episodes/task_queue.cuh"

namespace pgp::gpu::episode {

using episodes::Occurrence;
using episodes::Window;

inline constexpr unsigned kSweepThreads = 128;
inline constexpr unsigned kSweepWarps = kSweepThreads / kWarpSize;

__device__ inline unsigned lane() { return threadIdx.x % kWarpSize; }
__device__ inline unsigned lanes_before() { return (1U << lane()) - 1; }

// For one event type. A type that is no extension has a bar that no start clears.
struct alignas(8) Entry {
  Row bar;
  uint32_t value;
};

struct Workspace {
  Window windows[kWarpSize];
  Entry table[kBandWidth];
};

struct Task {
  __device__ Task(const Sweep& whole, unsigned index)
      : sweep(whole),
        band(whole.bands[whole.band_of_task[index]]),
        chunk(index - band.first_task) {}

  __device__ Row first() const { return chunk * band.chunk_size; }
  __device__ Row last() const {
    return episodes::lesser(first() + band.chunk_size, band.list.size);
  }
  __device__ const Slot& slot(uint32_t index) const { return sweep.slots[band.first_slot + index]; }

  __device__ Occurrence occurrence(Row index) const {
    if (band.list.rows == nullptr) return band.list.occurrences[index];
    const episodes::Stretch& rows = sweep.log.rows;
    const Row row = band.list.rows[index];
    if (sweep.keep != episodes::Keep::kFirstOfSequence) return {rows.moment_begin[row], row};
    return {episodes::greater(rows.reach[row].sequence_begin, rows.begin), row};
  }

  const Sweep& sweep;
  const Band band;
  const uint32_t chunk;
};

// Calls body(task, workspace) for the tasks that this warp gets.
template <class Body>
__device__ void for_each_task(const Sweep& sweep, const TaskQueue& queue, const Body& body) {
  __shared__ Workspace workspaces[kSweepWarps];
  Workspace& workspace = workspaces[threadIdx.x / kWarpSize];
  TaskTaker taker(queue);
  while (true) {
    const unsigned index = __shfl_sync(kFullWarp, lane() == 0 ? taker.take() : 0, 0);
    if (index >= queue.last) return;
    __syncwarp();
    for (unsigned i = lane(); i < kBandWidth; i += kWarpSize) {
      workspace.table[i] = {episodes::kNoRow, 0};
    }
    __syncwarp();
    body(Task(sweep, index), workspace);
  }
}

// The visitor gets the rows of a window in one of two ways:
//   visit(window, row, place, is_first)  from all lanes, for up to 32 consecutive rows. `place` is
//     kBandWidth or more for a row of no interest, and `is_first` is about this call's rows.
//   visit_list(window, place, rows, count)  from one lane: a type's rows from the window on.
template <class Visitor>
class WindowSweep {
 public:
  // With `separately` the windows may overlap, and each has its position for a start.
  __device__ WindowSweep(const Task& task, Workspace& workspace, Visitor& visitor, bool separately)
      : task_(task), windows_(workspace.windows), visitor_(visitor), separately_(separately) {}

  __device__ void run(Row first, Row last) {
    for (Row base = first; base < last; base += kWarpSize) {
      const unsigned count = stage_windows(base, last);
      // Several windows' rows are on their way before the first is needed.
      for (unsigned i = 0; i < count; i += kDepth) {
        uint32_t tags[kDepth];
#pragma unroll
        for (unsigned j = 0; j < kDepth; ++j) tags[j] = tag_at(windows_[i + j], 0);
#pragma unroll
        for (unsigned j = 0; j < kDepth; ++j) {
          const Window window = windows_[i + j];
          visit(window, 0, tags[j]);
          if (window.end - window.begin > kWarpSize) visit_rest(window);
        }
      }
    }
  }

 private:
  static constexpr unsigned kDepth = 4;

  // Puts the windows that are not empty first, and returns how many they are.
  __device__ unsigned stage_windows(Row base, Row last) {
    const episodes::Reach* reach = task_.sweep.log.rows.reach;
    const Row index = base + lane();
    Window window{episodes::kNoRow, 0, 0, 0};
    if (index < last) window = window_after(task_.occurrence(index), reach);
    Row next_begin = __shfl_down_sync(kFullWarp, window.begin, 1);
    if (separately_) {
      window.start = index;
    } else {
      if (lane() == kWarpSize - 1 || index + 1 == last) {
        next_begin = index + 1 < task_.band.list.size ? reach[task_.occurrence(index + 1).end].after
                                                      : episodes::kNoRow;
      }
      window.end = episodes::lesser(window.end, next_begin);
    }
    const bool has_rows = window.begin < window.end;
    const unsigned with_rows = __ballot_sync(kFullWarp, has_rows);
    if (!has_rows) window.begin = window.end = 0;
    __syncwarp();
    windows_[has_rows ? __popc(with_rows & lanes_before())
                      : kWarpSize - 1 - __popc(~with_rows & lanes_before())] = window;
    __syncwarp();
    return __popc(with_rows);
  }

  __device__ uint32_t tag_at(const Window& window, Row offset) const {
    const Row row = window.begin + offset + lane();
    return row < window.end ? __ldg(task_.sweep.log.tags + row) : kNoTag;
  }

  __device__ void visit(const Window& window, Row offset, uint32_t tag) {
    visitor_.visit(window, window.begin + offset + lane(),
                   (tag >> kRecencyBits) - task_.band.first_rank, (tag & kMaxRecency) >= lane());
    __syncwarp();
  }

  __device__ void visit_rest(const Window& window) {
    const Row length = window.end - window.begin;
    if (length <= longest_scan(task_.band.slots)) {
      uint32_t tag = tag_at(window, kWarpSize);
      for (Row offset = kWarpSize; offset < length; offset += kWarpSize) {
        const uint32_t next_tag = tag_at(window, offset + kWarpSize);
        visit(window, offset, tag);
        tag = next_tag;
      }
      return;
    }
    const episodes::ListSource& lists = task_.sweep.log.lists;
    for (uint32_t i = lane(); i < task_.band.slots; i += kWarpSize) {
      const Slot slot = task_.slot(i);
      const Row end = lists.type_begin[slot.event + 1];
      const Row place = episodes::bisect(lists.type_begin[slot.event], end, [&](Row at) {
        return lists.rows_by_type[at] >= window.begin + kWarpSize;
      });
      if (place < end && lists.rows_by_type[place] < window.end) {
        visitor_.visit_list(window, slot.place, lists.rows_by_type + place, end - place);
      }
    }
    __syncwarp();
  }

  const Task& task_;
  Window* windows_;
  Visitor& visitor_;
  bool separately_;
};

template <class Kernel>
Grid sweep_grid(Kernel kernel, size_t tasks) {
  return resident_grid(kernel, ceil_div(tasks, kSweepWarps), kSweepThreads);
}

}  // namespace pgp::gpu::episode
