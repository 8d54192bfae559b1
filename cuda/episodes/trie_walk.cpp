// The indexed kernel's walk through the trie of a batch's prefixes: a whole level at a time where
// the lists fit in memory, and depth first where they do not.
#include <algorithm>

#include "cuda/episodes/kernels.h"

namespace pgp::gpu::episodes {
namespace {

// A step is one warp's look at 32 rows.
constexpr double kFewestStepsPerTask = 192;
constexpr double kMostStepsPerTask = 8192;
constexpr double kTasksPerMultiprocessor = 160;

struct Prefix {
  Candidates::Node node;
  OccurrenceList list;
};

// Prefixes that have been counted, and whose children wait for their lists.
struct Parents {
  DeviceBuffer<Occurrence> lists;
  SweepPlan plan;
  Buffer<Candidates::Node> children;  // by target
  ListLayout layout;
  uint32_t next_slot = 0;
};

class TrieWalk {
 public:
  TrieWalk(const SliceWork& work, Measure measure, std::span<Row> prefix_ends)
      : work_(work),
        measure_(measure),
        keep_(measure == Measure::kContinuations
                  ? Keep::kAll
                  : keep_for(work.view.counting(), work.candidates.has_joins())),
        prefix_ends_(prefix_ends) {}

  void run() {
    const Candidates& candidates = work_.candidates;
    if (const Candidates::Group* events = candidates.own_group(candidates.root())) {
      count_single_events(work_, events->last);
    }
    if (work_.kept != nullptr && work_.kept->open(work_.call, work_.slice, keep_, candidates))
      kept_ = work_.kept;
    visit(starting_points(), {});
    while (!waiting_.empty()) descend();
  }

 private:
  // For each group, the longest part of its prefix whose list is at hand.
  Buffer<Prefix> starting_points() const {
    const Candidates& candidates = work_.candidates;
    const std::span<const Row> type_begin = work_.slice.type_begin();
    Buffer<Prefix> prefixes;
    std::span<const Code> previous;
    for (uint32_t index = 0; index < candidates.groups().size(); ++index) {
      work_.call.check();
      const std::span<const Code> prefix = candidates.prefix(candidates.groups()[index]);
      if (prefix.empty()) continue;
      const Row first = type_begin[prefix[0]];
      KeptLists::Found start{1,
                             {nullptr, work_.slice.log().lists.rows_by_type + first,
                              type_begin[prefix[0] + 1] - first}};
      if (kept_ != nullptr) start = kept_->find(prefix).value_or(start);
      if (!std::ranges::equal(std::exchange(previous, prefix.first(start.depth)),
                              prefix.first(start.depth))) {
        prefixes.push_back({{index, index, start.depth}, start.list});
      }
      ++prefixes.back().node.last;
    }
    return prefixes;
  }

  void count(std::span<const Prefix> prefixes) {
    const Candidates& candidates = work_.candidates;
    SweepPlan plan;
    for (const Prefix& prefix : prefixes) {
      work_.call.check();
      const Candidates::Group* group = candidates.own_group(prefix.node);
      if (group == nullptr) continue;
      plan.add(work_.slice, prefix.list, candidates.extensions(*group), group->first);
      if (!prefix_ends_.empty()) prefix_ends_[prefix.node.first] = prefix.list.size;
    }
    if (plan.empty()) return;
    plan.finish(work_.call, work_.slice, work_.view.typical_window(),
                measure_ == Measure::kContinuations);
    const Sweep sweep = plan.sweep(work_.slice, keep_);
    const bool keeps =
        kept_ != nullptr && candidates.grows_from() > 0 && kept_->capacity(work_.call) > 0;
    DeviceBuffer<uint64_t> sizes(work_.call, keeps ? plan.cells() + 1 : 0);
    sizes.zero();
    count_extensions(work_, plan, sweep, measure_, sizes.data());
    if (!keeps) return;
    drop_rare_lists(work_, plan, sweep, sizes.data());
    keep_lists(plan, sweep, lay_out_lists(work_.call, plan, sweep, std::move(sizes)));
  }

  // Keeps the lists of as many of the plan's candidates as fit in memory.
  void keep_lists(const SweepPlan& plan, const Sweep& sweep, const ListLayout& layout) {
    const Candidates& candidates = work_.candidates;
    const Buffer<uint64_t>& begins = layout.slot_begin;
    const uint32_t last =
        std::ranges::upper_bound(begins, kept_->capacity(work_.call)) - begins.begin() - 1;
    if (begins[last] == 0) return;
    DeviceBuffer<Occurrence> lists = fill_lists(work_.call, plan, sweep, layout, 0, last);
    const Occurrence* occurrences = lists.data();
    kept_->adopt(std::move(lists));
    Buffer<Code> episode;
    for (uint32_t slot = 0; slot < last; ++slot) {
      const auto size = static_cast<Row>(begins[slot + 1] - begins[slot]);
      if (size == 0) continue;
      work_.call.check();
      const uint32_t candidate = plan.slots()[slot].target;
      episode.assign(candidates.prefix(candidates.groups()[candidates.group_of(candidate)]));
      episode.push_back(candidates.extensions()[candidate]);
      kept_->add(episode, {occurrences + begins[slot], nullptr, size});
    }
  }

  // `lists` holds the prefixes' occurrences.
  void visit(std::span<const Prefix> prefixes, DeviceBuffer<Occurrence> lists) {
    count(prefixes);
    Parents parents;
    parents.lists = std::move(lists);
    Buffer<Code> events;
    for (const Prefix& prefix : prefixes) {
      work_.call.check();
      events.clear();
      work_.candidates.for_each_child(prefix.node, [&](Code event, const Candidates::Node& child) {
        events.push_back(event);
        parents.children.push_back(child);
      });
      parents.plan.add(work_.slice, prefix.list, events, parents.children.size() - events.size());
    }
    if (parents.plan.empty()) return;
    parents.plan.finish(work_.call, work_.slice, work_.view.typical_window(), false);
    const Sweep sweep = parents.plan.sweep(work_.slice, keep_);
    parents.layout =
        lay_out_lists(work_.call, parents.plan, sweep, size_lists(work_.call, parents.plan, sweep));
    waiting_.push_back(std::move(parents));
  }

  // Visits as many of the deepest waiting children as fit in memory.
  void descend() {
    Parents& parents = waiting_.back();
    const Buffer<uint64_t>& begins = parents.layout.slot_begin;
    const uint32_t first = parents.next_slot;
    const size_t capacity =
        work_.call.available_for(workspace::kGpuOccurrenceLists) / sizeof(Occurrence);
    const uint32_t last =
        std::upper_bound(&begins[first + 1] + 1, begins.end(), begins[first] + capacity) -
        begins.begin() - 1;
    DeviceBuffer<Occurrence> lists =
        fill_lists(work_.call, parents.plan, parents.plan.sweep(work_.slice, keep_), parents.layout,
                   first, last);

    Buffer<Prefix> prefixes;
    for (uint32_t slot = first; slot < last; ++slot) {
      const auto size = static_cast<Row>(begins[slot + 1] - begins[slot]);
      if (size == 0) continue;
      prefixes.push_back({parents.children[parents.plan.slots()[slot].target],
                          {lists.data() + (begins[slot] - begins[first]), nullptr, size}});
    }
    parents.next_slot = last;
    if (last == parents.plan.slots().size()) waiting_.pop_back();
    visit(prefixes, std::move(lists));
  }

  const SliceWork& work_;
  Measure measure_;
  Keep keep_;
  std::span<Row> prefix_ends_;
  KeptLists* kept_ = nullptr;  // if they suit this walk
  Vector<Parents> waiting_;
};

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

bool KeptLists::open(Call& call, const LogSlice& slice, Keep keep, const Candidates& candidates) {
  const bool grows = candidates.grows_from() > 0;
  if (!slice_ || slice_->log().rows.reach != slice.log().rows.reach || keep_ != keep) {
    if (!grows) return false;
    clear();
    slice_ = slice;
    keep_ = keep;
  }
  if (coming_.size > 0 && candidates.longest() > coming_.size) {
    ready_ = std::exchange(coming_, {});
    ready_.episodes.sort_ignoring_counts(call);
  }
  if (grows && coming_.size != candidates.longest()) {
    coming_ = {};
    coming_.size = candidates.longest();
  }
  return true;
}

std::optional<KeptLists::Found> KeptLists::find(std::span<const Code> prefix) const {
  if (prefix.size() < ready_.size) return std::nullopt;
  const std::optional<size_t> index = ready_.episodes.find(prefix.first(ready_.size));
  if (!index) return std::nullopt;
  return Found{static_cast<uint32_t>(ready_.size), ready_.lists[ready_.episodes[*index].count]};
}

size_t KeptLists::capacity(Call& call) const {
  const size_t bytes = call.available_for(workspace::kGpuKeptLevel);
  return (bytes - std::min(bytes, coming_.bytes)) / sizeof(Occurrence);
}

void KeptLists::add(std::span<const Code> episode, const OccurrenceList& list) {
  assert(episode.size() == coming_.size);
  coming_.episodes.add({episode, coming_.lists.size()});
  coming_.lists.push_back(list);
}

void KeptLists::adopt(DeviceBuffer<Occurrence> memory) {
  coming_.bytes += memory.bytes();
  coming_.memory.push_back(std::move(memory));
}

void count_by_sweeps(const SliceWork& work) {
  assert(work.view.counting().ordered);
  TrieWalk(work, measure_of(work.view.counting().frequency), {}).run();
}

void sweep_continuations(const SliceWork& work, std::span<Row> prefix_ends) {
  TrieWalk(work, Measure::kContinuations, prefix_ends).run();
}

}  // namespace pgp::gpu::episodes
