// Making the occurrence lists of a prefix's extensions: one sweep sizes them, and one fills them.
#include <cub/device/device_scan.cuh>

#include "cuda/episodes/sweep.cuh"
#include "cuda/episodes/sweep_steps.h"

namespace pgp::gpu::episodes {
namespace {

// An entry's value is where the type's next occurrence goes.
template <bool kWrites>
struct Lister {
  __device__ void visit(const Window& window, Row row, uint32_t place, bool is_first) {
    if (keeps_all) return visit_packed(window, row, place);
    if (place < kBandWidth && is_first) add_first(window, row, place);
  }

  __device__ void visit_packed(const Window& window, Row row, uint32_t place) {
    if (keeps_all && !kWrites) {
      if (place < kBandWidth && table[place].min_start == 0) atomicAdd(&table[place].value, 1);
      return;
    }
    const Entry entry = entry_at(table, place);
    const bool wanted = window.start >= entry.min_start;
    unsigned kept = lanes_alike(wanted, place);
    Row min_start = 0;
    if (!keeps_all) {
      const Cleared cleared(kept, window.start, window.start + 1, entry.min_start);
      kept = cleared.lanes;
      min_start = cleared.min_start;
    }
    __syncwarp();
    if (!wanted || (kept >> lane() & 1) == 0) return;
    const unsigned before = __popc(kept & lanes_before());
    if (kWrites) out[entry.value + before] = {window.start, row};
    if (before == 0) table[place] = {min_start, entry.value + __popc(kept)};
  }

  __device__ void visit_list(const Window& window, uint32_t place, const Row* rows, Row count) {
    if (!keeps_all) return add_first(window, rows[0], place);
    Entry& entry = table[place];
    if (entry.min_start != 0) return;
    count = gallop(0, count, [&](Row i) { return rows[i] >= window.end; });
    for (Row i = 0; kWrites && i < count; ++i) out[entry.value + i] = {window.start, rows[i]};
    entry.value += count;
  }

  __device__ void add_first(const Window& window, Row row, uint32_t place) {
    const Entry entry = table[place];
    if (window.start < entry.min_start) return;
    if (kWrites) out[entry.value] = {window.start, row};
    table[place] = {window.start + 1, entry.value + 1};
  }

  Entry* table;
  Occurrence* out;
  bool keeps_all;
};

// A slot's cells lie together, so that their running sum lays out its list.
__device__ size_t cell_of(const Band& band, uint32_t slot, uint32_t chunk) {
  return band.first_cell + size_t{slot} * band.chunks + chunk;
}

__global__ void __launch_bounds__(kSweepThreads)
    size_chunks(const __grid_constant__ Sweep sweep, uint64_t* sizes, const TaskQueue queue) {
  for_each_task(sweep, queue, [&](const Task& task, Workspace& workspace) {
    for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
      workspace.table[task.slot(i).place].min_start = 0;
    }
    Lister<false> lister{workspace.table, nullptr, sweep.keep == Keep::kAll};
    WindowSweep(task, workspace, lister, false).run(task.first(), task.last());
    for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
      sizes[cell_of(task.band, i, task.chunk)] = workspace.table[task.slot(i).place].value;
    }
  });
}

struct Destination {
  Occurrence* lists;
  uint64_t begin;  // of the first slot in the layout
  uint32_t first_slot;
  uint32_t last_slot;
};

__global__ void __launch_bounds__(kSweepThreads)
    fill_chunks(const __grid_constant__ Sweep sweep, const uint64_t* cell_begin,
                const Destination to, const TaskQueue queue) {
  for_each_task(sweep, queue, [&](const Task& task, Workspace& workspace) {
    for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
      const uint32_t slot = task.band.first_slot + i;
      if (slot < to.first_slot || slot >= to.last_slot) continue;
      const uint64_t begin = cell_begin[cell_of(task.band, i, task.chunk)] - to.begin;
      workspace.table[task.slot(i).place] = {0, static_cast<uint32_t>(begin)};
    }
    Lister<true> lister{workspace.table, to.lists, sweep.keep == Keep::kAll};
    WindowSweep(task, workspace, lister, false).run(task.first(), task.last());
  });
}

// A block for each band. A band's end is the next one's begin, so only the last needs writing.
__global__ void gather_slot_begins(const Band* bands, const uint64_t* cell_begin,
                                   uint64_t* slot_begin) {
  const Band& band = bands[blockIdx.x];
  const uint32_t count = band.slots + (blockIdx.x + 1 == gridDim.x ? 1 : 0);
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    slot_begin[band.first_slot + i] = cell_begin[cell_of(band, i, 0)];
  }
}

}  // namespace

ListLayout lay_out_lists(Call& call, const SweepPlan& plan, const Sweep& sweep) {
  ListLayout layout{DeviceBuffer<uint64_t>(call, plan.cells() + 1),
                    Buffer<uint64_t>(plan.slots().size() + 1)};
  uint64_t* cells = layout.cell_begin.data();
  layout.cell_begin.zero();
  const Grid grid = sweep_grid(call, size_chunks, plan.tasks());
  run_tasks(call, 0, plan.tasks(),
            [&](const TaskQueue& queue) { launch(call, size_chunks, grid, sweep, cells, queue); });
  run_cub(call, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, cells, layout.cell_begin.size(), stream);
  });
  const DeviceBuffer<uint64_t> slot_begin(call, layout.slot_begin.size());
  launch(call, gather_slot_begins, {dim3(plan.bands().size()), dim3(kWarpSize)}, sweep.bands, cells,
         slot_begin.data());
  slot_begin.download(call, layout.slot_begin);
  return layout;
}

DeviceBuffer<Occurrence> fill_lists(Call& call, const SweepPlan& plan, const Sweep& sweep,
                                    const ListLayout& layout, uint32_t first, uint32_t last) {
  DeviceBuffer<Occurrence> lists(call, layout.slot_begin[last] - layout.slot_begin[first]);
  assert(lists.size() <= UINT32_MAX);
  if (lists.size() == 0) return lists;
  const Destination to{lists.data(), layout.slot_begin[first], first, last};
  const Band& last_band = plan.band_of_slot(last - 1);
  const uint32_t first_task = plan.band_of_slot(first).first_task;
  const uint32_t last_task = last_band.first_task + last_band.chunks;
  const Grid grid = sweep_grid(call, fill_chunks, last_task - first_task);
  run_tasks(call, first_task, last_task, [&](const TaskQueue& queue) {
    launch(call, fill_chunks, grid, sweep, layout.cell_begin.data(), to, queue);
  });
  return lists;
}

}  // namespace pgp::gpu::episodes
