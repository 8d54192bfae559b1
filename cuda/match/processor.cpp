// Plans a pass: how long the lists are, how the table is sliced, and the rounds within a slice.
#include "cuda/match/processor.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "cuda/match/bit_processor.h"
#include "cuda/match/pacer.h"
#include "cuda/match/selector.h"
#include "cuda/match/shortlist_pass.h"
#include "cuda/match/table_feed.h"

namespace pgp::gpu::match {
namespace {

constexpr size_t kLongestList = size_t{1} << 22;
constexpr size_t kLargestBatch = 32768;
// A search that is expected to take no longer than this goes ahead of other calls' work.
constexpr double kShortSearchSeconds = 0.005;

// A selector with the slices that it was given room for.
struct SelectorState {
  std::unique_ptr<Selector> selector;
  size_t slice_rows = 0;
};

// The rank at which the cutoffs are set. A retry allows for scores that were too hopeful.
size_t rank_for(const Problem& problem, const Attempt& attempt) {
  if (problem.goal.k >= problem.table.count) return problem.table.count + 1;
  const size_t k = problem.goal.k + (problem.goal.exclude_self ? 1 : 0);
  return attempt.is_retry ? 2 * k + 64 : k;
}

// Rounds that grow fourfold add about 3 k rows to a list.
size_t least_capacity(const Problem& problem, const Attempt& attempt) {
  const bool is_radius = problem.goal.max_distance < kInfinity;
  const size_t rank = rank_for(problem, attempt);
  const size_t usual = 8 * (is_radius ? std::min<size_t>(rank, 128) : rank) + 256;
  // The scan shuffles whole tiles, so a sorted table brings its good rows in runs.
  const size_t wanted = attempt.is_retry || attempt.kernel == Kernel::kScan
                            ? std::max<size_t>(2 * usual, 16384)
                            : usual;
  return std::min({wanted, problem.table.count, kLongestList});
}

class MatchProcessor : public Processor {
 public:
  MatchProcessor(Call& call, Kernel wanted)
      : call_(call), gpu_(call.gpu_profile()), wanted_(wanted), pacer_(call) {}

  Place place() const override { return Place::kGpu; }

  Kernel choose_kernel(const Problem& problem) const override {
    return choose_gpu_kernel(gpu_, problem, wanted_);
  }

  size_t batch_size(const Problem& problem, const Attempt& attempt) override {
    if (problem.table.is_packed) return for_bits(problem, attempt).batch_size(problem, attempt);
    const SelectorState& state = state_for(problem, attempt.kernel);
    const size_t query_bytes = Candidates::kBytesPerEntry * least_capacity(problem, attempt) + 64 +
                               state.selector->bytes_per_query();
    const double tile_seconds = gpu_seconds_per_pair(gpu_, problem, attempt.kernel) *
                                static_cast<double>(state.selector->tile_rows());
    // One thread of the host prepares the scan's queries.
    const size_t scanned = kMiB / (problem.table.width + 4096);
    size_t most = std::min({batch_bytes() / query_bytes,
                            static_cast<size_t>(Pacer::kLongestLaunch / tile_seconds),
                            attempt.kernel == Kernel::kScan ? scanned : kLargestBatch});
    // Where another batch costs no pass over the stored table, a few keep both devices busy.
    if (state.slice_rows >= problem.table.count && feed_->resident_rows() != nullptr) {
      most = std::min(most, std::max<size_t>(problem.queries.count / 4 + 1, 4096));
    }
    return std::max<size_t>(most, 1);
  }

  std::unique_ptr<Pass> start(const Problem& problem, Buffer<RowNumber> queries,
                              const Attempt& attempt) override {
    assert(!queries.empty() && std::ranges::is_sorted(queries));
    if (problem.table.is_packed) {
      return for_bits(problem, attempt).start(problem, std::move(queries), attempt);
    }
    SelectorState& state = state_for(problem, attempt.kernel);
    Selector& selector = *state.selector;
    selector.load_queries(problem, queries);
    Candidates candidates(call_, queries.size(), capacity_for(problem, attempt, queries.size()),
                          rank_for(problem, attempt));
    const size_t rows = problem.table.count;
    for (size_t begin = 0; begin < rows; begin += state.slice_rows) {
      const size_t end = std::min(rows, begin + state.slice_rows);
      if (!selector.holds_table()) {
        selector.load_rows(feed_->fetch(problem.table, begin, end), begin);
      }
      candidates.begin_slice(selector.calibration(), problem.goal.max_distance);
      run_rounds(problem, attempt, selector, end - begin, candidates);
      call_.add_slices(1);
    }
    return std::make_unique<ShortlistPass>(call_, std::move(queries),
                                           candidates.collect(selector.calibration()));
  }

 private:
  void choose_priority(const Problem& problem, Kernel kernel) {
    if (gpu_seconds(gpu_, problem, kernel) <= kShortSearchSeconds) {
      lease_of(call_).set_priority(Priority::kShortWork);
    }
  }

  Processor& for_bits(const Problem& problem, const Attempt& attempt) {
    if (!for_bits_) {
      choose_priority(problem, attempt.kernel);
      for_bits_ = make_bit_processor(call_, wanted_);
    }
    return *for_bits_;
  }

  SelectorState& state_for(const Problem& problem, Kernel kernel) {
    if (!feed_) {
      choose_priority(problem, kernel);
      feed_.emplace(call_, problem);
    }
    SelectorState& state = states_[static_cast<size_t>(kernel)];
    if (state.selector) return state;
    state.slice_rows = feed_->most_slice_rows();
    const Rows* whole = state.slice_rows >= problem.table.count ? feed_->resident_rows() : nullptr;
    state.selector = kernel == Kernel::kScan
                         ? make_scan_selector(call_, problem)
                         : make_quantized_selector(call_, problem, kernel, whole);
    if (const size_t row_bytes = state.selector->bytes_per_row();
        row_bytes > 0 && !state.selector->holds_table()) {
      const size_t fitting = call_.room_for(workspace::kGpuQuantizedRows) / row_bytes;
      state.slice_rows = std::min(state.slice_rows, std::max(fitting, state.selector->tile_rows()));
    }
    return state;
  }

  // For the lists and the queries. The shortlists pass through host memory too.
  size_t batch_bytes() const {
    return std::min(call_.room_for(workspace::kGpuQueryBatch),
                    call_.room_for(workspace::kShortlists));
  }

  // Lists cost no time until they fill, so a few queries get long ones, which can take many ties.
  // But many small batches may run at once, and each should take little memory.
  size_t capacity_for(const Problem& problem, const Attempt& attempt, size_t queries) const {
    const size_t affordable = batch_bytes() / queries / Candidates::kBytesPerEntry;
    const size_t even = kLongestList / queries;
    const size_t roomy =
        std::max(least_capacity(problem, attempt), std::clamp<size_t>(32768, even / 4, even));
    return std::max<size_t>(std::min({roomy, affordable, problem.table.count}), 1);
  }

  void run_rounds(const Problem& problem, const Attempt& attempt, Selector& selector, size_t rows,
                  Candidates& candidates) {
    const Lists& lists = candidates.lists();
    const size_t rank = rank_for(problem, attempt);
    const size_t tiles = ceil_div(rows, selector.tile_rows());
    const double tile_seconds = gpu_seconds_per_pair(gpu_, problem, attempt.kernel) *
                                static_cast<double>(selector.tile_rows() * lists.queries);
    const size_t most_tiles = static_cast<size_t>(Pacer::kLongestLaunch / tile_seconds) + 1;
    // With few queries a launch costs more than the rows that a looser cutoff lets through.
    const bool are_few = lists.queries <= 256;
    const size_t growth = std::clamp<size_t>(lists.capacity / (16 * rank), 4, are_few ? 32 : 4);
    const size_t first_rows = are_few ? std::min<size_t>(lists.capacity / 4, 1024) : 0;
    size_t goal = ceil_div(std::max(2 * rank, first_rows), selector.tile_rows());
    for (size_t done = 0; done < tiles; goal = done * growth) {
      // A small remainder is not worth a round of its own.
      const size_t end = std::min(goal + goal / 4 >= tiles ? tiles : goal, done + most_tiles);
      selector.compare(done, end, lists);
      candidates.tighten(selector.calibration());
      pacer_.note(tile_seconds * static_cast<double>(end - done) + 5 * gpu_.launch_seconds);
      done = end;
    }
  }

  Call& call_;
  const GpuProfile& gpu_;
  Kernel wanted_;
  Pacer pacer_;
  std::optional<TableFeed> feed_;
  std::array<SelectorState, 4> states_;
  std::unique_ptr<Processor> for_bits_;
};

}  // namespace

}  // namespace pgp::gpu::match

std::unique_ptr<pgp::match::Processor> pgp::gpu::make_match_processor(Call& call,
                                                                      match::Kernel kernel) {
  return std::make_unique<match::MatchProcessor>(call, kernel);
}
