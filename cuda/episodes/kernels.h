// The ways to count a batch of candidates in one slice, and the steps that sweeps are made of.
#pragma once

#include <memory>
#include <optional>

#include "core/episodes/counter.h"
#include "core/episodes/event_log.h"
#include "core/episodes/windows.h"
#include "core/mining/pattern_list.h"
#include "cuda/families.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu::episodes {

// A log, or a slice of one, in GPU memory.

// A row's tag is its type's rank, and below that the rows since the last of that type, up to 31.
inline constexpr unsigned kRecencyBits = 5;
inline constexpr uint32_t kMaxRecency = (1U << kRecencyBits) - 1;
inline constexpr uint32_t kNoTag = UINT32_MAX;
// Tags can be read in aligned groups of this many.
inline constexpr Row kTagGroup = 8;

// A slice as kernels see it. Rows keep the numbers that they have in the whole log.
struct DeviceLog {
  LogRange rows;
  ListSource lists;
  const uint32_t* tags;
  const Code* rank_of_type;  // the commonest first
};

class LogSlice {
 public:
  static constexpr size_t kBytesPerRow = 36;

  // A whole log stays on the GPU for later calls.
  LogSlice(Call& call, const LogView& view, Row begin, Row end);

  // Whether the whole log is there already.
  static bool is_resident(const LogView& view);

  const DeviceLog& log() const { return log_; }
  Row rows() const { return log_.rows.end - log_.rows.begin; }
  // Host copies of the arrays of the same names in log().
  std::span<const Code> rank_of_type() const;
  std::span<const Row> type_begin() const;

 private:
  struct Ranks;
  struct Events;
  struct Reaches;

  std::shared_ptr<Ranks> ranks_;
  std::shared_ptr<Events> events_;
  std::shared_ptr<Reaches> reaches_;
  DeviceLog log_{};
};

// How a set of prefixes and their extensions is shared among warps.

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

// The occurrences of one level's frequent episodes, which are the prefixes of the next. Lists that
// do not fit are made again from single events.

class KeptLists {
 public:
  struct Found {
    uint32_t depth;  // the list is that of so many of the prefix's events
    OccurrenceList list;
  };

  // Call this before each batch in a whole log. Returns whether the lists are of that log and that
  // kind.
  bool open(Call& call, const LogSlice& slice, Keep keep, const Candidates& candidates);
  std::optional<Found> find(std::span<const Code> prefix) const;

  // How many more occurrences may be kept.
  size_t capacity(Call& call) const;
  // Keeps the list of one of the batch's candidates. The list must lie in memory that was given to
  // adopt().
  void add(std::span<const Code> episode, const OccurrenceList& list);
  void adopt(DeviceBuffer<Occurrence> memory);

  void clear() { *this = {}; }

 private:
  struct Level {
    size_t size = 0;
    PatternList episodes;  // each with its position in `lists` for a count
    Buffer<OccurrenceList> lists;
    Vector<DeviceBuffer<Occurrence>> memory;
    size_t bytes = 0;
  };

  // While the slice is kept here, no other log or limits can have its address.
  std::optional<LogSlice> slice_;
  Keep keep_ = Keep::kAll;
  Level ready_;
  Level coming_;
};

class KeptLists;

// The counting of the occurrences that lie wholly in one slice.
struct SliceWork {
  Call& call;
  const LogView& view;
  const LogSlice& slice;
  const Candidates& candidates;
  const Row* min_starts;  // by candidate, from the slices before; null if they do not matter
  Progress* progress;     // by candidate; zeros at first
  KeptLists* kept;        // null unless the slice is the whole log
};

// A min_start in SliceWork::progress for a candidate that was not counted after all.
inline constexpr Row kUnsettled = kNoRow;

// Runs a matcher for each candidate, or for just those in `chosen`. If `ends` is given, it is set
// to 1 at each occurrence's last row, numbered from the slice's first.
void count_by_matchers(const SliceWork& work, const EpisodeTuning& tuning, uint8_t* ends,
                       std::span<const uint32_t> chosen = {});

// Runs a sweep for each prefix, for ordered candidates.
void count_by_sweeps(const SliceWork& work);

// For unordered candidates, runs a sweep for each prefix where that pays, and matchers for the
// rest.
void count_sets(const SliceWork& work, const EpisodeTuning& tuning);

// Gives the continued ends as `count`, and each group's prefix ends in `prefix_ends`.
void sweep_continuations(const SliceWork& work, std::span<Row> prefix_ends);

enum class Measure { kNonOverlapped, kMinimal, kSequences, kContinuations };

inline Measure measure_of(Frequency frequency) {
  if (frequency == Frequency::kNonOverlapped) return Measure::kNonOverlapped;
  return frequency == Frequency::kMinimal ? Measure::kMinimal : Measure::kSequences;
}

// Counts the candidates of one event, which are the first `count`.
void count_single_events(const SliceWork& work, size_t count);

// Counts the plan's extensions into work.progress. Their targets are candidates. If `sizes` is
// given, the same sweep does the work of size_lists().
void count_extensions(const SliceWork& work, const SweepPlan& plan, const Sweep& sweep,
                      Measure measure, uint64_t* sizes);

// How many occurrences each cell of the plan has, and one spare element.
DeviceBuffer<uint64_t> size_lists(Call& call, const SweepPlan& plan, const Sweep& sweep);

// Sets the sizes of the extensions that do not grow to 0, once they have been counted.
void drop_rare_lists(const SliceWork& work, const SweepPlan& plan, const Sweep& sweep,
                     uint64_t* sizes);

// Where the occurrences of each of a plan's extensions go, if their lists are laid end to end.
struct ListLayout {
  DeviceBuffer<uint64_t> cell_begin;
  Buffer<uint64_t> slot_begin;  // and then the total
};

ListLayout lay_out_lists(Call& call, const SweepPlan& plan, const Sweep& sweep,
                         DeviceBuffer<uint64_t> sizes);

// The lists of the slots [first, last).
DeviceBuffer<Occurrence> fill_lists(Call& call, const SweepPlan& plan, const Sweep& sweep,
                                    const ListLayout& layout, uint32_t first, uint32_t last);

}  // namespace pgp::gpu::episodes
