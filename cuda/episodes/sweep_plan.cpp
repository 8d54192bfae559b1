#include "cuda/episodes/sweep_plan.h"

#include <algorithm>

namespace pgp::gpu::episodes {
namespace {

// A step is one warp's look at 32 rows.
constexpr double kFewestStepsPerTask = 192;
constexpr double kMostStepsPerTask = 8192;
constexpr double kTasksPerMultiprocessor = 160;

}  // namespace

void SweepPlan::add(const LogSlice& slice, const OccurrenceList& list, std::span<const Code> events,
                    uint32_t first_target) {
  if (list.size == 0) return;
  const size_t later = count_later(events);
  add_bands(slice, list, events.first(later), first_target);
  add_bands(slice, list, events.subspan(later), first_target + later);
}

void SweepPlan::add_bands(const LogSlice& slice, const OccurrenceList& list,
                          std::span<const Code> events, uint32_t first_target) {
  const std::span<const Code> rank_of_type = slice.rank_of_type();
  const std::span<Slot> added(slots_.extend(events.size()), events.size());
  for (uint32_t i = 0; i < events.size(); ++i) {
    const Code event = event_of(events[i]);
    added[i] = {event, rank_of_type[event], first_target + i};
  }
  if (rank_of_type.size() > kBandWidth) std::ranges::sort(added, {}, &Slot::table_index);
  for (Slot* slot = added.data(); slot != slots_.end();) {
    Band band{};
    band.list = list;
    band.joins = joins(events[0]);
    band.first_rank = rank_of_type.size() > kBandWidth ? slot->table_index : 0;
    band.first_slot = slot - slots_.data();
    for (; slot != slots_.end() && slot->table_index - band.first_rank < kBandWidth; ++slot) {
      slot->table_index -= band.first_rank;
      ++band.slots;
    }
    bands_.push_back(band);
  }
}

void SweepPlan::finish(Call& call, const LogSlice& slice, double typical_window, bool overlapping) {
  const auto steps_per_occurrence = [&](const Band& band) {
    double window = std::min<double>(band.joins ? 1 : typical_window, longest_scan(band.slots));
    if (!overlapping) window = std::min(window, static_cast<double>(slice.rows()) / band.list.size);
    return 1 + window / 32;
  };
  double steps = 0;
  for (const Band& band : bands_) steps += band.list.size * steps_per_occurrence(band);
  const double task_steps =
      std::clamp(steps / (kTasksPerMultiprocessor * device_of(call).multiprocessors()),
                 kFewestStepsPerTask, kMostStepsPerTask);

  Buffer<uint32_t> band_of_task;
  for (uint32_t index = 0; index < bands_.size(); ++index) {
    Band& band = bands_[index];
    const auto size = static_cast<size_t>(task_steps / steps_per_occurrence(band));
    band.chunk_size = std::min<size_t>(round_up(size + 1, 32), kMaxChunk);
    band.chunks = ceil_div(band.list.size, band.chunk_size);
    band.first_task = band_of_task.size();
    band.first_cell = cells_;
    cells_ += size_t{band.chunks} * band.slots;
    std::fill_n(band_of_task.extend(band.chunks), band.chunks, index);
  }
  device_bands_ = DeviceBuffer<Band>(call, bands_);
  device_slots_ = DeviceBuffer<Slot>(call, slots_);
  band_of_task_ = DeviceBuffer<uint32_t>(call, band_of_task);
}

const Band& SweepPlan::band_of_slot(size_t slot) const {
  return *(std::ranges::upper_bound(bands_, slot, {}, &Band::first_slot) - 1);
}

}  // namespace pgp::gpu::episodes
