// Counts on the GPU a slice at a time. A slice's kernels count the occurrences that lie wholly in
// it; the few that leave it are followed on the host, which has the whole log.
#include <algorithm>

#include "cuda/episodes/kernels.h"

namespace pgp::gpu::episodes {
namespace {

// Which kernel and block size suit a level. The block sizes were measured on an H200;
// `scripts/bench letter_kernels episode_choice` compares both tables with every other choice.

struct BlockSize {
  EpisodeKernel kernel;
  uint32_t most_candidates;
  unsigned threads;
};

// The first row that fits is taken. Few candidates need large blocks to fill the GPU. For `indexed`
// the size matters only to unordered episodes.
constexpr BlockSize kBlockSizes[] = {
    {EpisodeKernel::kThread, UINT32_MAX, 128}, {EpisodeKernel::kThreadBuffered, UINT32_MAX, 128},
    {EpisodeKernel::kBlock, 2048, 512},        {EpisodeKernel::kBlock, UINT32_MAX, 64},
    {EpisodeKernel::kBlockBuffered, 256, 512}, {EpisodeKernel::kBlockBuffered, UINT32_MAX, 128},
    {EpisodeKernel::kIndexed, 256, 512},       {EpisodeKernel::kIndexed, UINT32_MAX, 256},
};

// Sweeps take several launches for each event of a prefix, and a scan takes one in all. A scan is
// chosen up to this many candidates times rows, by the size of the episodes.
constexpr double kMostScannedByLevel[] = {0, 1e6, 2e7};

EpisodeKernel best_kernel(const LogView& view, const Candidates& candidates) {
  const double rows = view.timeline().rows();
  const size_t level = std::min(candidates.longest(), std::size(kMostScannedByLevel));
  const bool scans = rows <= 20'000 && rows * static_cast<double>(candidates.size()) <=
                                           kMostScannedByLevel[level - 1];
  return scans ? EpisodeKernel::kBlock : EpisodeKernel::kIndexed;
}

// Fills in what `wanted` leaves open.
EpisodeTuning tune(const EpisodeTuning& wanted, const LogView& view, const Candidates& candidates) {
  EpisodeTuning tuning = wanted;
  if (tuning.kernel == EpisodeKernel::kAuto) tuning.kernel = best_kernel(view, candidates);
  if (tuning.block_size == 0) {
    tuning.block_size =
        std::ranges::find_if(kBlockSizes, [&](const BlockSize& row) {
          return row.kernel == tuning.kernel && candidates.size() <= row.most_candidates;
        })->threads;
  }
  tuning.block_size = round_up(tuning.block_size, 32);
  return tuning;
}

// A scanning thread may have to read to the end of its slice within one launch.
constexpr size_t kMostScannedRows = 1 << 20;
constexpr size_t kFewestSliceRows = 8;
// The GPU memory for a candidate's plan, cells and results.
constexpr size_t kBytesPerCandidate = 256;

// Returns whether `action` had enough GPU memory.
template <class Action>
bool fits_in_memory(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfGpuMemory) throw;
    return false;
  }
}

class GpuProcessor : public Processor {
 public:
  GpuProcessor(Call& call, const EpisodeTuning& wanted) : call_(call), wanted_(wanted) {}

  Location location() const override { return Location::kGpu; }

  void count(const LogView& view, const Candidates& candidates, std::span<Tally> tallies) override {
    in_parts(candidates, [&](const Candidates& part, size_t first) {
      const Buffer<Progress> progress = count_slices(view, part, nullptr);
      for (size_t i = 0; i < part.size(); ++i) {
        tallies[first + i] = tally_of(progress[i], view.counting().frequency);
      }
    });
  }

  std::optional<Buffer<Continuation>> count_continuations(const LogView& view,
                                                          const Candidates& candidates) override {
    assert(view.counting().ordered);
    const Timeline& timeline = view.timeline();
    const Buffer<Row> bounds = cut_into_slices(view, EpisodeKernel::kIndexed);
    const auto is_whole = [&](Row bound) { return is_between_sequences(timeline, bound); };
    if (!std::ranges::all_of(bounds, is_whole)) return std::nullopt;
    call_.note_kernel(name_of(EpisodeKernel::kIndexed));
    Buffer<Continuation> continuations(candidates.size(), {});
    const bool fitted = fits_in_memory([&] {
      for (size_t index = 0; index + 1 < bounds.size(); ++index) {
        const LogSlice slice(call_, view, bounds[index], bounds[index + 1]);
        in_parts(candidates, [&](const Candidates& part, size_t first) {
          add_continuations(view, slice, part, std::span(continuations).subspan(first));
        });
      }
    });
    if (!fitted) return std::nullopt;
    return continuations;
  }

  Buffer<Row> find_ends(const LogView& view, const Candidates& candidate) override {
    assert(candidate.size() == 1);
    Buffer<Row> ends;
    count_slices(view, candidate, &ends);
    return ends;
  }

 private:
  // Calls body(part, its first candidate) for parts whose state fits in memory.
  template <class Body>
  void in_parts(const Candidates& candidates, const Body& body) {
    const size_t most = call_.available_for(workspace::kGpuEpisodeBatch) / kBytesPerCandidate + 1;
    if (candidates.size() <= most) return body(candidates, 0);
    for (size_t first = 0; first < candidates.size(); first += most) {
      body(candidates.part(first, std::min(candidates.size(), first + most)), first);
    }
  }

  KeptLists* kept_for(const LogView& view, const LogSlice& slice) {
    return view.counting().ordered && slice.rows() == view.timeline().rows() ? &kept_ : nullptr;
  }

  // Cuts the log into slices that fit the GPU, and returns their bounds.
  Buffer<Row> cut_into_slices(const LogView& view, EpisodeKernel kernel) const {
    const Timeline& timeline = view.timeline();
    size_t rows = call_.available_for(workspace::kGpuLogSlice) / LogSlice::kBytesPerRow;
    if (LogSlice::is_resident(view) && 2 * rows >= timeline.rows()) rows = timeline.rows();
    rows = std::min(rows, call_.slice_bytes(SIZE_MAX) / LogSlice::kBytesPerRow);
    if (kernel != EpisodeKernel::kIndexed) rows = std::min(rows, kMostScannedRows);
    Buffer<Row> bounds(1, 0);
    while (bounds.back() < timeline.rows()) {
      call_.check();
      bounds.push_back(end_of_slice(timeline, bounds.back(), std::max(rows, kFewestSliceRows)));
    }
    return bounds;
  }

  Buffer<Progress> count_slices(const LogView& view, const Candidates& candidates,
                                Buffer<Row>* ends) {
    const EpisodeTuning tuning = tune(wanted_, view, candidates);
    call_.note_kernel(name_of(tuning.kernel));
    const Buffer<Row> bounds = cut_into_slices(view, tuning.kernel);
    Buffer<Progress> totals(candidates.size(), {});
    Buffer<bool> unsettled(candidates.size());
    for (size_t index = 0; index + 1 < bounds.size(); ++index) {
      const LogSlice slice(call_, view, bounds[index], bounds[index + 1]);
      const Buffer<Progress> counted = count_slice(view, slice, candidates, tuning, totals, ends);
      bool any_unsettled = false;
      for (size_t i = 0; i < totals.size(); ++i) {
        unsettled[i] = counted[i].min_start == kUnsettled;
        any_unsettled = any_unsettled || unsettled[i];
        if (unsettled[i]) continue;
        totals[i] = {std::max(totals[i].min_start, counted[i].min_start),
                     totals[i].count + counted[i].count,
                     totals[i].sequences + counted[i].sequences};
      }
      if (any_unsettled || !is_between_sequences(view.timeline(), bounds[index + 1])) {
        finish_on_host(view, slice.log().rows, candidates, unsettled, totals, ends);
      }
    }
    return totals;
  }

  Buffer<Progress> count_slice(const LogView& view, const LogSlice& slice,
                               const Candidates& candidates, const EpisodeTuning& tuning,
                               std::span<const Progress> before, Buffer<Row>* ends) {
    call_.add_slices(1);
    const Row begin = slice.log().rows.begin;
    DeviceBuffer<Row> min_starts;
    if (!is_between_sequences(view.timeline(), begin)) {
      Buffer<Row> values(before.size());
      std::ranges::transform(before, values.begin(), &Progress::min_start);
      min_starts = DeviceBuffer<Row>(call_, values);
    }
    DeviceBuffer<Progress> progress(call_, candidates.size());
    DeviceBuffer<uint8_t> marks(call_, ends != nullptr ? slice.rows() : 0);
    progress.zero();
    marks.zero();
    SliceWork work{
        call_, view, slice, candidates, min_starts.data(), progress.data(), kept_for(view, slice)};

    const bool sweeps = tuning.kernel == EpisodeKernel::kIndexed && ends == nullptr &&
                        !candidates.are_long_and_apart();
    const auto try_sweeps = [&](KeptLists* kept) {
      work.kept = kept;
      const auto sweep = [&] {
        view.counting().ordered ? count_by_sweeps(work) : count_sets(work, tuning);
      };
      if (fits_in_memory(sweep)) return true;
      progress.zero();
      kept_.clear();
      return false;
    };
    const bool is_counted =
        sweeps && (try_sweeps(work.kept) || (work.kept != nullptr && try_sweeps(nullptr)));
    // Matchers need no memory for lists.
    if (!is_counted) count_by_matchers(work, tuning, marks.data());

    if (ends != nullptr) {
      Buffer<uint8_t> is_end(marks.size());
      marks.download(call_, is_end);
      for (Row i = 0; i < is_end.size(); ++i) {
        if (i % (1 << 20) == 0) call_.check();
        if (is_end[i] != 0) ends->push_back(begin + i);
      }
    }
    Buffer<Progress> counted(candidates.size());
    progress.download(call_, counted);
    return counted;
  }

  // Counts what starts in the slice and is not counted yet.
  void finish_on_host(const LogView& view, const LogRange& slice, const Candidates& candidates,
                      std::span<const bool> unsettled, std::span<Progress> totals,
                      Buffer<Row>* ends) {
    const LogRange log = view.log_range(call_);
    const bool is_cut = !is_between_sequences(view.timeline(), slice.end);
    call_.parallel_ranges(candidates.size(), 32, [&](size_t first, size_t last, unsigned) {
      HostMatcher matcher(call_, view, log);
      const Candidates::Group* group = &candidates.groups()[candidates.group_of(first)];
      for (size_t i = first; i < last; ++i) {
        if (i == group->last) ++group;
        if (!is_cut && !unsettled[i]) continue;
        const Row from = unsettled[i]
                             ? slice.begin
                             : first_crossing_start(log, view.counting().ordered,
                                                    group->prefix_size + 1, slice.begin, slice.end);
        matcher.count(candidates.prefix(*group), candidates.extensions()[i], from, slice.end,
                      totals[i], [&](Row, Row end) {
                        if (ends != nullptr) ends->push_back(end);
                      });
      }
    });
  }

  void add_continuations(const LogView& view, const LogSlice& slice, const Candidates& candidates,
                         std::span<Continuation> continuations) {
    call_.add_slices(1);
    DeviceBuffer<Progress> progress(call_, candidates.size());
    progress.zero();
    Buffer<Row> prefix_ends(candidates.groups().size(), 0);
    sweep_continuations(
        {call_, view, slice, candidates, nullptr, progress.data(), kept_for(view, slice)},
        prefix_ends);
    Buffer<Progress> counted(candidates.size());
    progress.download(call_, counted);
    for (size_t index = 0; index < prefix_ends.size(); ++index) {
      const Candidates::Group& group = candidates.groups()[index];
      for (size_t i = group.first; i < group.last; ++i) {
        continuations[i].continued += counted[i].count;
        continuations[i].prefix_ends += prefix_ends[index];
      }
    }
  }

  Call& call_;
  EpisodeTuning wanted_;
  KeptLists kept_;
};

}  // namespace

}  // namespace pgp::gpu::episodes

std::unique_ptr<pgp::episodes::Processor> pgp::gpu::make_episode_processor(
    Call& call, const EpisodeTuning& tuning) {
  return std::make_unique<episodes::GpuProcessor>(call, tuning);
}
