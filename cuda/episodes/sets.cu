// Counting unordered episodes: each prefix gets its minimal windows for a list, and then one sweep
// for all its extensions.
#include <algorithm>
#include <cub/device/device_scan.cuh>

#include "cuda/common/launch.cuh"
#include "cuda/episodes/kernels.h"

namespace pgp::gpu::episodes {
namespace {

// A thread has a cursor for each event.
constexpr uint32_t kLongestPrefix = 16;
// A thread finds the windows that start by this many rows of the rarest event. Each of those rows
// lies in no more windows than the prefix has events, which bounds the thread's work.
constexpr Row kShareRows = 16;

struct SetPrefix {
  Candidates::Group group;  // with just the candidates to sweep
  Row rarest_begin;         // in rows_by_type
  Row rarest_rows;
  uint32_t first_share;
};

struct Shares {
  DeviceLog log;
  const Code* prefix_codes;
  const SetPrefix* prefixes;
  uint32_t prefix_count;
  uint32_t count;
  uint64_t* list_begin;  // by share, and then the total
};

// Writes each share's windows. Without `lists` the kernel only sets list_begin to the numbers of
// windows.
__global__ void list_windows(const __grid_constant__ Shares shares, Occurrence* lists) {
  if (global_thread() >= shares.count) return;
  const auto share = static_cast<uint32_t>(global_thread());
  const auto is_later = [&](Row i) { return shares.prefixes[i].first_share > share; };
  const SetPrefix prefix = shares.prefixes[bisect<Row>(1, shares.prefix_count, is_later) - 1];
  const Row* rarest = shares.log.lists.rows_by_type + prefix.rarest_begin;
  const Row index = (share - prefix.first_share) * kShareRows;
  const Row from = index > 0 ? rarest[index - 1] + 1 : shares.log.rows.begin;
  const Row until = rarest[index + lesser(kShareRows, prefix.rarest_rows - index) - 1] + 1;

  Cursor cursors[kLongestPrefix];
  uint64_t at = shares.list_begin[share];
  find_minimal_windows(shares.log.rows, shares.log.lists,
                       shares.prefix_codes + prefix.group.prefix_begin, prefix.group.prefix_size,
                       cursors, from, until, [&](const MinimalWindow& window) {
                         if (lists != nullptr) lists[at] = {window.first, window.last};
                         ++at;
                       });
  if (lists == nullptr) shares.list_begin[share] = at;
}

__global__ void gather_prefix_begins(const __grid_constant__ Shares shares, uint64_t* begins) {
  const size_t i = global_thread();
  if (i > shares.prefix_count) return;
  begins[i] =
      shares.list_begin[i < shares.prefix_count ? shares.prefixes[i].first_share : shares.count];
}

// Gathers prefixes until their lists might fill their share of memory.
class SetBatch {
 public:
  explicit SetBatch(const SliceWork& work)
      : work_(work),
        prefix_codes_(work.call, work.candidates.prefix_codes()),
        capacity_(work.call.available_for(workspace::kGpuOccurrenceLists) / sizeof(Occurrence)) {}

  void add(const Candidates::Group& group) {
    const std::span<const Row> type_begin = work_.slice.type_begin();
    const auto rows_of = [&](Code type) { return type_begin[type + 1] - type_begin[type]; };
    const Code rarest = std::ranges::min(work_.candidates.prefix(group), {}, rows_of);
    if (rows_of(rarest) == 0) return;
    const size_t most = size_t{rows_of(rarest)} * group.prefix_size;
    if (most_windows_ + most > capacity_) count();
    prefixes_.push_back({group, type_begin[rarest], rows_of(rarest), shares_});
    shares_ += ceil_div(size_t{rows_of(rarest)}, kShareRows);
    most_windows_ += most;
  }

  // Counts what has been added, and begins anew.
  void count() {
    if (prefixes_.empty()) return;
    Buffer<uint64_t> begins(prefixes_.size() + 1);
    const DeviceBuffer<Occurrence> lists = make_lists(begins);
    SweepPlan plan;
    for (size_t i = 0; i < prefixes_.size(); ++i) {
      work_.call.check();
      const Candidates::Group& group = prefixes_[i].group;
      const auto size = static_cast<Row>(begins[i + 1] - begins[i]);
      plan.add(work_.slice, {lists.data() + begins[i], nullptr, size},
               work_.candidates.extensions(group), group.first);
    }
    prefixes_.clear();
    shares_ = most_windows_ = 0;
    if (plan.empty()) return;
    // The rows to visit lie on both sides of a window.
    plan.finish(work_.call, work_.slice, 2 * work_.view.typical_window(), false);
    count_extensions(work_, plan, plan.sweep(work_.slice, Keep::kMinimalWindows),
                     measure_of(work_.view.counting().frequency), nullptr);
  }

 private:
  // The lists lie end to end, and `begins` gets where each does.
  DeviceBuffer<Occurrence> make_lists(std::span<uint64_t> begins) {
    Call& call = work_.call;
    const DeviceBuffer<SetPrefix> prefixes(call, prefixes_);
    DeviceBuffer<uint64_t> list_begin(call, size_t{shares_} + 1);
    list_begin.zero();
    const Shares shares{work_.slice.log(), prefix_codes_.data(),
                        prefixes.data(),   static_cast<uint32_t>(prefixes.size()),
                        shares_,           list_begin.data()};
    launch(call, list_windows, grid_for(shares_), shares, nullptr);
    run_cub(call, [&](void* scratch, size_t& bytes, cudaStream_t stream) {
      return cub::DeviceScan::ExclusiveSum(scratch, bytes, list_begin.data(), list_begin.size(),
                                           stream);
    });
    const DeviceBuffer<uint64_t> gathered(call, begins.size());
    launch(call, gather_prefix_begins, grid_for(begins.size()), shares, gathered.data());
    gathered.download(call, begins);
    DeviceBuffer<Occurrence> lists(call, begins.back());
    if (lists.size() > 0) launch(call, list_windows, grid_for(shares_), shares, lists.data());
    return lists;
  }

  const SliceWork& work_;
  const DeviceBuffer<Code> prefix_codes_;
  const size_t capacity_;
  Buffer<SetPrefix> prefixes_;
  uint32_t shares_ = 0;
  size_t most_windows_ = 0;
};

}  // namespace

void count_sets(const SliceWork& work, const EpisodeTuning& tuning) {
  SetBatch batch(work);
  Buffer<uint32_t> unswept;
  for (Candidates::Group group : work.candidates.groups()) {
    work.call.check();
    if (group.prefix_size == 0) {
      count_single_events(work, group.last);
      continue;
    }
    const size_t swept =
        group.prefix_size > kLongestPrefix
            ? group.last
            : first_swept_set(work.view, work.candidates, group, group.first, group.last);
    for (; group.first < swept; ++group.first) unswept.push_back(group.first);
    if (group.first < group.last) batch.add(group);
  }
  batch.count();
  if (!unswept.empty()) count_by_matchers(work, tuning, nullptr, unswept);
}

}  // namespace pgp::gpu::episodes
