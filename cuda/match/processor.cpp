// Plans a pass: how long the lists are, how the table is sliced, and the rounds within a slice.
#include "cuda/match/processor.h"

#include <array>

#include "cuda/match/selector.h"
#include "cuda/match/shortlist_pass.h"
#include "cuda/match/table_feed.h"

namespace pgp::gpu {
namespace {

using match::Attempt;
using match::Kernel;
using match::Problem;
using match::RowNumber;
using matching::Candidates;
using matching::Selector;

constexpr size_t kLongestList = size_t{1} << 22;
constexpr size_t kLargestBatch = 32768;

// Keeps launches, and the queue of them, short enough for a prompt cancel.
class Pacer {
 public:
  explicit Pacer(Call& call) : call_(call) {}

  // In seconds as estimated for an H200, which has 132 multiprocessors.
  static double longest_launch() { return 0.006 * device().multiprocessors() / 132; }

  void note(double seconds) {
    queued_ += seconds;
    if (queued_ < longest_launch()) return;
    queued_ = 0;
    marks_[next_].wait(call_);
    marks_[next_].record(device().compute());
    next_ = (next_ + 1) % marks_.size();
  }

 private:
  Call& call_;
  std::array<Event, 2> marks_;
  size_t next_ = 0;
  double queued_ = 0;
};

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
  const bool is_radius = problem.goal.max_distance < match::kInfinity;
  const size_t rank = rank_for(problem, attempt);
  const size_t usual = 8 * (is_radius ? std::min<size_t>(rank, 128) : rank) + 256;
  // The scan shuffles whole tiles, so a sorted table brings its good rows in runs.
  const size_t wanted = attempt.is_retry || attempt.kernel == Kernel::kScan
                            ? std::max<size_t>(2 * usual, 16384)
                            : usual;
  return std::min({wanted, problem.table.count, kLongestList});
}

// For the lists and the queries. The shortlists pass through host memory too.
size_t batch_bytes() {
  return std::min({gpu_memory().available() / 4, host_memory().available() / 2, 512 * kMiB});
}

class MatchProcessor : public match::Processor {
 public:
  MatchProcessor(Call& call, Kernel wanted) : call_(call), wanted_(wanted), pacer_(call) {}

  Kernel choose_kernel(const Problem& problem) const override {
    return match::choose_gpu_kernel(problem, wanted_);
  }

  size_t batch_size(const Problem& problem, const Attempt& attempt) override {
    const SelectorState& state = state_for(problem, attempt.kernel);
    const size_t query_bytes = Candidates::kBytesPerEntry * least_capacity(problem, attempt) + 64 +
                               state.selector->bytes_per_query();
    const double tile_seconds = match::gpu_seconds_per_pair(problem, attempt.kernel) *
                                static_cast<double>(state.selector->tile_rows());
    // One thread of the host prepares the scan's queries.
    const size_t scanned = kMiB / (problem.table.width + 4096);
    size_t most = std::min({batch_bytes() / query_bytes,
                            static_cast<size_t>(Pacer::longest_launch() / tile_seconds),
                            attempt.kernel == Kernel::kScan ? scanned : kLargestBatch});
    // Where another batch costs no pass over the stored table, a few keep both devices busy.
    if (state.slice_rows >= problem.table.count && feed_->is_resident()) {
      most = std::min(most, std::max<size_t>(problem.queries.count / 4 + 1, 4096));
    }
    return std::max<size_t>(most, 1);
  }

  std::unique_ptr<match::Pass> start(const Problem& problem, Buffer<RowNumber> queries,
                                     const Attempt& attempt) override {
    SelectorState& state = state_for(problem, attempt.kernel);
    Selector& selector = *state.selector;
    selector.load_queries(problem, queries);
    Candidates candidates(queries.size(), capacity_for(problem, attempt, queries.size()),
                          rank_for(problem, attempt));
    const size_t rows = problem.table.count;
    for (size_t begin = 0; begin < rows; begin += state.slice_rows) {
      const size_t end = std::min(rows, begin + state.slice_rows);
      if (!selector.holds_table())
        selector.load_rows(feed_->fetch(problem.table, begin, end), begin);
      candidates.begin_slice(selector.calibration(), problem.goal.max_distance);
      run_rounds(problem, attempt, selector, end - begin, candidates);
      call_.add_slices(1);
    }
    return std::make_unique<matching::ShortlistPass>(call_, std::move(queries),
                                                     candidates.collect(selector.calibration()));
  }

 private:
  SelectorState& state_for(const Problem& problem, Kernel kernel) {
    if (!feed_) feed_.emplace(call_, problem);
    SelectorState& state = states_[static_cast<size_t>(kernel)];
    if (state.selector) return state;
    const match::Arithmetic arithmetic =
        kernel == Kernel::kTensor ? match::Arithmetic::kHalfProduct : match::Arithmetic::kDirect;
    const bool is_whole = feed_->is_resident() && feed_->most_slice_rows() >= problem.table.count;
    state.selector = kernel == Kernel::kScan
                         ? matching::make_scan_selector(call_, problem)
                         : matching::make_quantized_selector(call_, problem, arithmetic,
                                                             is_whole ? problem.input : nullptr);
    state.slice_rows = feed_->most_slice_rows();
    if (const size_t row_bytes = state.selector->bytes_per_row();
        row_bytes > 0 && !state.selector->holds_table()) {
      // Quantizing a slice is one launch too.
      const auto values = static_cast<size_t>(Pacer::longest_launch() * 4e10);
      const size_t fitting = std::min(gpu_memory().available() / 4 / row_bytes,
                                      values / (problem.table.width + problem.table.nominals + 32));
      state.slice_rows = std::min(state.slice_rows, std::max(fitting, state.selector->tile_rows()));
    }
    return state;
  }

  // Lists cost nothing until they fill, so a few queries get long ones, which can take many ties.
  static size_t capacity_for(const Problem& problem, const Attempt& attempt, size_t queries) {
    const size_t affordable = batch_bytes() / queries / Candidates::kBytesPerEntry;
    const size_t roomy = std::max(least_capacity(problem, attempt), kLongestList / queries);
    return std::max<size_t>(std::min({roomy, affordable, problem.table.count}), 1);
  }

  void run_rounds(const Problem& problem, const Attempt& attempt, Selector& selector, size_t rows,
                  Candidates& candidates) {
    const matching::Lists& lists = candidates.lists();
    const size_t rank = rank_for(problem, attempt);
    const size_t tiles = ceil_div(rows, selector.tile_rows());
    const double tile_seconds = match::gpu_seconds_per_pair(problem, attempt.kernel) *
                                static_cast<double>(selector.tile_rows() * lists.queries);
    const size_t most_tiles = static_cast<size_t>(Pacer::longest_launch() / tile_seconds) + 1;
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
      pacer_.note(tile_seconds * static_cast<double>(end - done) + 2e-5);
      done = end;
    }
  }

  Call& call_;
  Kernel wanted_;
  Pacer pacer_;
  std::optional<matching::TableFeed> feed_;
  std::array<SelectorState, 4> states_;
};

}  // namespace

std::unique_ptr<match::Processor> make_match_processor(Call& call, Kernel kernel) {
  return std::make_unique<MatchProcessor>(call, kernel);
}

}  // namespace pgp::gpu
