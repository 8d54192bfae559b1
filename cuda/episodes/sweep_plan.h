// How a set of prefixes and their extensions is shared among warps.
#pragma once

#include "core/episodes/candidates.h"
#include "core/episodes/windows.h"
#include "cuda/episodes/log_slice.h"

namespace pgp::gpu::episodes {

// A warp keeps its state for this many event types, of consecutive ranks, in shared memory.
inline constexpr uint32_t kBandWidth = 256;
inline constexpr Row kMaxChunk = 1 << 14;

// A prefix's occurrences. The occurrences of a single event are just its rows.
struct OccurrenceList {
  const Occurrence* occurrences;
  const Row* rows;
  Row size;
};

// One extension of a prefix.
struct Slot {
  Code event;
  uint32_t table_index;  // in the warp's table
  uint32_t target;       // the number by which the planner's caller knows the extension
};

// A prefix, with extensions of one kind that fit one table. A task is a chunk of its list.
struct Band {
  OccurrenceList list;
  uint32_t first_rank;
  uint32_t first_slot;
  uint32_t slots;
  uint32_t first_task;
  uint32_t chunks;
  Row chunk_size;
  bool joins;         // whether the extensions join the prefix's last step
  size_t first_cell;  // the band has a cell for each chunk and slot
};

// A window longer than this is not scanned; each extension is looked up in its type's rows.
PGP_HOST_DEVICE inline Row longest_scan(uint32_t slots) { return 1024 * ((slots + 31) / 32); }

// A plan as kernels see it.
struct Sweep {
  DeviceLog log;
  const Band* bands;
  const Slot* slots;
  const uint32_t* band_of_task;
  Keep keep;
};

class SweepPlan {
 public:
  // The events get targets from `first_target` up.
  void add(const LogSlice& slice, const OccurrenceList& list, std::span<const Code> events,
           uint32_t first_target);
  // Cuts the lists into chunks, and copies the plan to the GPU. `overlapping` says whether the
  // windows may overlap.
  void finish(Call& call, const LogSlice& slice, double typical_window, bool overlapping);

  bool empty() const { return bands_.empty(); }
  std::span<const Band> bands() const { return bands_; }
  std::span<const Slot> slots() const { return slots_; }
  const Band& band_of_slot(size_t slot) const;
  uint32_t tasks() const { return band_of_task_.size(); }
  size_t cells() const { return cells_; }
  Sweep sweep(const LogSlice& slice, Keep keep) const {
    return {slice.log(), device_bands_.data(), device_slots_.data(), band_of_task_.data(), keep};
  }

 private:
  void add_bands(const LogSlice& slice, const OccurrenceList& list, std::span<const Code> events,
                 uint32_t first_target);

  Buffer<Band> bands_;
  Buffer<Slot> slots_;
  size_t cells_ = 0;
  DeviceBuffer<Band> device_bands_;
  DeviceBuffer<Slot> device_slots_;
  DeviceBuffer<uint32_t> band_of_task_;
};

}  // namespace pgp::gpu::episodes
