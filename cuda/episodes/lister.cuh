// The visitor of a sweep that sizes or fills the extensions' occurrence lists.
#pragma once

#include "cuda/episodes/sweep.cuh"

namespace pgp::gpu::episodes {

// The visitor of a sweep that sizes or fills the extensions' occurrence lists. An entry's value is
// where the type's next occurrence goes.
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
__device__ inline size_t cell_of(const Band& band, uint32_t slot, uint32_t chunk) {
  return band.first_cell + size_t{slot} * band.chunks + chunk;
}

// A sweep that sizes lists begins with clear_sizes() and ends with store_sizes().
__device__ inline void clear_sizes(const Task& task, Entry* table) {
  for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) table[task.slot(i).place] = {0, 0};
}

__device__ inline void store_sizes(const Task& task, const Entry* table, uint64_t* sizes) {
  for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
    sizes[cell_of(task.band, i, task.chunk)] = table[task.slot(i).place].value;
  }
}

}  // namespace pgp::gpu::episodes
