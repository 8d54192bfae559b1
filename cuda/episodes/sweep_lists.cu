// Making the occurrence lists of a prefix's extensions: one sweep sizes them, and one fills them.
#include <cub/device/device_scan.cuh>

#include "cuda/episodes/sweep.cuh"

namespace pgp::gpu::episodes {
namespace {

__global__ void __launch_bounds__(kSweepThreads)
    size_chunks(const __grid_constant__ Sweep sweep, uint64_t* sizes, const TaskQueue queue) {
  for_each_task(sweep, queue, [&](const Task& task, Workspace& workspace) {
    clear_sizes(task, workspace.table);
    Lister<false> lister{workspace.table, nullptr, sweep.keep == Keep::kAll};
    WindowSweep(task, workspace, lister, false).run(task.first(), task.last());
    store_sizes(task, workspace.table, sizes);
  });
}

// Sets the sizes of the rare extensions' cells to 0. A warp takes each task.
__global__ void drop_rare_cells(const __grid_constant__ Sweep sweep, const uint32_t tasks,
                                const Progress* progress, const bool counts_sequences,
                                const uint64_t least, uint64_t* sizes) {
  if (global_thread() / kWarpSize >= tasks) return;
  const Task task(sweep, global_thread() / kWarpSize);
  for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
    const Progress& own = progress[task.slot(i).target];
    if ((counts_sequences ? own.sequences : own.count) < least)
      sizes[cell_of(task.band, i, task.chunk)] = 0;
  }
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
    bool has_any = false;
    for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
      const uint32_t slot = task.band.first_slot + i;
      if (slot < to.first_slot || slot >= to.last_slot) continue;
      const uint64_t* begin = &cell_begin[cell_of(task.band, i, task.chunk)];
      if (begin[0] == begin[1]) continue;
      workspace.table[task.slot(i).table_index] = {0, static_cast<uint32_t>(begin[0] - to.begin)};
      has_any = true;
    }
    if (__any_sync(kFullWarp, has_any) == 0) return;
    Lister<true> lister{workspace.table, to.lists, sweep.keep == Keep::kAll};
    WindowSweep(task, workspace, lister, false).run(task.first(), task.last());
  });
}

// A block notes where each slot of a band begins. A band ends where the next begins, so only the
// last band's end needs writing.
__global__ void gather_slot_begins(const Band* bands, const uint64_t* cell_begin,
                                   uint64_t* slot_begin) {
  const Band& band = bands[blockIdx.x];
  const uint32_t count = band.slots + (blockIdx.x + 1 == gridDim.x ? 1 : 0);
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    slot_begin[band.first_slot + i] = cell_begin[cell_of(band, i, 0)];
  }
}

}  // namespace

DeviceBuffer<uint64_t> size_lists(Call& call, const SweepPlan& plan, const Sweep& sweep) {
  DeviceBuffer<uint64_t> sizes(call, plan.cells() + 1);
  sizes.zero();
  const Grid grid = sweep_grid(call, size_chunks, plan.tasks());
  run_tasks(call, 0, plan.tasks(), [&](const TaskQueue& queue) {
    launch(call, size_chunks, grid, sweep, sizes.data(), queue);
  });
  return sizes;
}

void drop_rare_lists(const SliceWork& work, const SweepPlan& plan, const Sweep& sweep,
                     uint64_t* sizes) {
  launch(work.call, drop_rare_cells, grid_for(size_t{plan.tasks()} * kWarpSize), sweep,
         plan.tasks(), work.progress, work.view.counting().frequency == Frequency::kSequences,
         work.candidates.grows_from(), sizes);
}

ListLayout lay_out_lists(Call& call, const SweepPlan& plan, const Sweep& sweep,
                         DeviceBuffer<uint64_t> sizes) {
  ListLayout layout{std::move(sizes), Buffer<uint64_t>(plan.slots().size() + 1)};
  uint64_t* cells = layout.cell_begin.data();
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
