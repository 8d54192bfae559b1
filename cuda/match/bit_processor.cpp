// Plans a pass over rows of bits: the lists' length, the slices, and the rounds within a slice.
#include "cuda/match/bit_processor.h"

#include "core/match/tie_order.h"
#include "cuda/match/bit_selector.h"
#include "cuda/match/pacer.h"
#include "cuda/match/shortlist_pass.h"
#include "cuda/match/table_feed.h"

namespace pgp::gpu::match {
namespace {

constexpr size_t kLargestBatch = 32768;
constexpr size_t kLongestList = size_t{1} << 20;
constexpr size_t kFewQueries = 256;
constexpr size_t kLargestSlice = 512 * kMiB;
// Where all pairs tie, a launch takes several times as long as expected.
constexpr double kLaunchSeconds = Pacer::kLongestLaunch / 3;

class BitProcessor : public Processor {
 public:
  BitProcessor(Call& call, Kernel wanted) : call_(call), wanted_(wanted), pacer_(call) {}

  Place place() const override { return Place::kGpu; }

  Kernel choose_kernel(const Problem& problem) const override {
    return choose_gpu_kernel(call_.gpu_profile(), problem, wanted_);
  }

  size_t batch_size(const Problem& problem, const Attempt& attempt) override {
    prepare(problem, attempt.kernel);
    const size_t query_bytes = BitCandidates::kBytesPerEntry * least_capacity(problem, attempt) +
                               selector_->bytes_per_row() + problem.table.value_bytes() + 64;
    const auto timely = static_cast<size_t>(kLaunchSeconds / tile_seconds(problem, 1));
    return std::clamp<size_t>(std::min(batch_bytes() / query_bytes, timely), 1, kLargestBatch);
  }

  std::unique_ptr<Pass> start(const Problem& problem, Buffer<RowNumber> queries,
                              const Attempt& attempt) override {
    prepare(problem, attempt.kernel);
    const DeviceRows uploaded(call_, problem.queries, queries);
    selector_->load_queries(uploaded.rows());
    // Long lists cost no time until they fill, and let a few queries have many rows in a radius.
    const size_t roomy = std::max(least_capacity(problem, attempt),
                                  std::min<size_t>(kLongestList / queries.size(), 32768));
    const size_t affordable = batch_bytes() / queries.size() / BitCandidates::kBytesPerEntry;
    BitCandidates candidates(
        call_, problem, queries.size(),
        std::clamp<size_t>(std::min(roomy, affordable), 1, problem.table.count),
        wanted_rows(problem));

    const Rows table = with_ranks(problem).table;
    for (size_t begin = 0; begin < table.count; begin += slice_rows_) {
      const size_t end = std::min(table.count, begin + slice_rows_);
      selector_->load_rows(feed_->fetch(table, begin, end), begin);
      run_rounds(problem, end - begin, candidates);
      call_.add_slices(1);
    }
    return std::make_unique<ShortlistPass>(call_, std::move(queries), candidates.collect());
  }

 private:
  // The ranks go to the GPU as the rows' codes.
  Problem with_ranks(Problem problem) const {
    problem.table.codes = order_->ranks.data();
    problem.table.nominals = 1;
    return problem;
  }

  void prepare(const Problem& problem, Kernel kernel) {
    // A slice that is passing through is another table each time.
    if (!order_ || problem.input == nullptr) order_ = TieOrder::of(call_, problem);
    if (!feed_) feed_.emplace(call_, with_ranks(problem));
    if (std::exchange(kernel_, kernel) == kernel) return;
    const size_t width = problem.table.width;
    selector_ = kernel == Kernel::kScan ? make_bit_scan(call_, width)
                                        : make_bit_tiles(call_, width, kernel == Kernel::kTensor);
    slice_rows_ = feed_->most_slice_rows();
    if (const size_t row_bytes = selector_->bytes_per_row(); row_bytes > 0) {
      const size_t room = std::min(call_.room_for(workspace::kGpuQuantizedRows), kLargestSlice);
      slice_rows_ = std::min(slice_rows_, std::max(room / row_bytes, selector_->tile_rows()));
    }
  }

  size_t batch_bytes() const {
    return std::min(call_.room_for(workspace::kGpuQueryBatch),
                    call_.room_for(workspace::kShortlists));
  }

  // The host drops the rows that have a query's own id.
  size_t wanted_rows(const Problem& problem) const {
    const size_t own = problem.goal.exclude_self ? order_->most_rows_of_one_id : 0;
    return std::min(problem.most_neighbours() + own, problem.table.count);
  }

  size_t least_capacity(const Problem& problem, const Attempt& attempt) const {
    // How many rows lie within a radius shows only when a list overflows.
    const bool has_radius = problem.goal.max_distance < kInfinity;
    const size_t expected = std::min(wanted_rows(problem), has_radius ? 64 : SIZE_MAX);
    // A round adds about three times that. The scan shuffles whole tiles, which bring runs of rows.
    const bool needs_more = attempt.is_retry || attempt.kernel == Kernel::kScan;
    return std::min({8 * expected + (needs_more ? 32768 : 256), problem.table.count, kLongestList});
  }

  double tile_seconds(const Problem& problem, size_t queries) const {
    return gpu_seconds_per_pair(call_.gpu_profile(), problem, kernel_) *
           static_cast<double>(selector_->tile_rows() * queries);
  }

  // Each round compares several times the rows before it, under the cutoffs that those have set.
  void run_rounds(const Problem& problem, size_t rows, BitCandidates& candidates) {
    const BitLists& lists = candidates.lists();
    const size_t tile = selector_->tile_rows();
    const size_t tiles = ceil_div(rows, tile);
    const size_t wanted = wanted_rows(problem);
    // With few queries a launch costs more than the rows that a looser cutoff lets through.
    const bool are_few =
        lists.queries <= kFewQueries && lists.capacity >= 64 * std::max(wanted, tile);
    const size_t growth = are_few ? 16 : 4;
    const double seconds =
        tile_seconds(problem, round_up(lists.queries, kernel_ == Kernel::kScan ? 1 : tile));
    const size_t most_tiles = static_cast<size_t>(kLaunchSeconds / seconds) + 1;
    size_t end = are_few ? growth : 1;
    end = std::max(end, ceil_div(2 * wanted, tile));
    for (size_t done = 0; done < tiles; done = std::exchange(end, end * growth)) {
      end = std::min({end, tiles, done + most_tiles});
      selector_->compare(done, end, lists);
      candidates.tighten();
      pacer_.note(seconds * static_cast<double>(end - done) +
                  4 * call_.gpu_profile().launch_seconds);
    }
  }

  Call& call_;
  Kernel wanted_;
  Pacer pacer_;
  std::shared_ptr<const TieOrder> order_;
  std::optional<TableFeed> feed_;
  Kernel kernel_ = Kernel::kAuto;
  std::unique_ptr<BitSelector> selector_;
  size_t slice_rows_ = 0;
};

}  // namespace

std::unique_ptr<Processor> make_bit_processor(Call& call, Kernel wanted) {
  return std::make_unique<BitProcessor>(call, wanted);
}

}  // namespace pgp::gpu::match
