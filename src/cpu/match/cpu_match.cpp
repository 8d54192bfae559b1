// Matching on threads: the processor, and how it takes many queries through rows of bits.
#include <bit>

#include "cpu/match/kernels.h"

namespace pgp::cpu::match {
namespace {

// For rows of bits, the table passes by in slices, in the order in which rows win ties. So once a
// query has its k neighbours, a row of a later slice must be strictly nearer, and however many tie
// cost nothing.

constexpr size_t kRows = BitPanels::kRows;
constexpr size_t kQueries = BitGroup::kQueries;

// Compares many queries with packed rows, in tiles that fit the registers.
class BitSearch {
 public:
  BitSearch(Call& call, std::span<const RowNumber> queries, Ranking& ranking)
      : call_(call),
        ranking_(ranking),
        problem_(ranking.problem()),
        layout_(problem_.table.width),
        order_(TieOrder::of(call, problem_)),
        queries_(queries.size()) {
    const size_t words = words_for(problem_.table.width);
    call.parallel_ranges(queries.size(), 1024, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        Query& query = queries_[i] = {queries[i], 0, ranking.radius(queries[i]), kInfinity};
        for (const BitWord word : std::span(problem_.queries.words(query.number), words)) {
          query.bits += std::popcount(word);
        }
      }
    });
  }

  void run() {
    const size_t rows = problem_.table.count;
    const size_t bytes =
        std::min(call_.slice_bytes(8 * kMiB), call_.available_for(workspace::kQuantizedSlice));
    const size_t most_rows = ceil_div(bytes + 1, panel_bytes()) * kRows;
    // Slices grow, since the radii fall quickly at first.
    for (size_t done = 0; done < rows; done += slice_.size()) {
      const size_t size = std::min({std::max(2 * done, 4 * kRows), most_rows, rows - done});
      slice_ = std::span(order_->rows).subspan(done, size);
      fill_panels();
      compare_slice();
      for (Query& query : queries_) {
        const double radius = ranking_.radius(query.number);
        if (radius < query.first_radius) query.beaten = radius;
      }
      call_.add_slices(1);
      const double share = static_cast<double>(done + size) / static_cast<double>(rows);
      call_.set_progress((ranking_.begin() + queries_.size() * share) / problem_.queries.count);
    }
  }

 private:
  struct Query {
    RowNumber number;
    uint32_t bits;
    double first_radius;  // the radius falls only when there are k neighbours
    double beaten;        // earlier slices have given k neighbours within this distance
  };

  size_t panel_bytes() const { return layout_.size() * sizeof(uint32_t); }
  size_t panel_count() const { return ceil_div(slice_.size(), kRows); }
  uint32_t* panel_at(size_t panel) { return panels_.data() + panel * layout_.size(); }
  std::span<const RowNumber> rows_of(size_t panel) const {
    return slice_.subspan(panel * kRows, std::min(kRows, slice_.size() - panel * kRows));
  }

  void fill_panels() {
    panels_.resize(panel_count() * layout_.size());
    const size_t grain = ceil_div(128 * kKiB, panel_bytes());
    call_.parallel_ranges(panel_count(), grain, [&](size_t begin, size_t end, unsigned) {
      for (size_t panel = begin; panel < end; ++panel) {
        fill_bit_panel(problem_.table, rows_of(panel), panel_at(panel));
      }
    });
  }

  void compare_slice() {
    const auto compare = [&](size_t group, size_t end_group, size_t begin, size_t end,
                             unsigned thread) {
      for (; group < end_group; ++group) {
        call_.check();
        compare_block(group * kQueries, begin, end, thread);
      }
    };
    for_each_block(call_, ceil_div(queries_.size(), kQueries), 64, panel_count(),
                   ceil_div(128 * kKiB, panel_bytes()), compare);
  }

  BitCutoff cutoff_of(const Query& query) const {
    const Metric metric = problem_.space.metric();
    const double radius = ranking_.radius(query.number);
    return radius == query.beaten && radius < kInfinity
               ? BitCutoff::nearer_than(metric, radius, query.bits, problem_.table.width)
               : BitCutoff::within(metric, radius, query.bits);
  }

  void compare_block(size_t first_query, size_t begin, size_t end, unsigned thread) {
    const std::span own(&queries_[first_query], std::min(kQueries, queries_.size() - first_query));
    BitGroup group;
    for (size_t i = 0; i < kQueries; ++i) {
      group.queries[i] = problem_.queries.words(own[i % own.size()].number);
      group.cutoffs[i] = i < own.size() ? cutoff_of(own[i]) : BitCutoff::for_no_row();
    }
    for (size_t panel = begin; panel < end; ++panel) {
      panel += find_bit_hits(layout_, panel_at(panel), end - panel, group);
      for (size_t i = 0; i < own.size(); ++i) {
        if (group.hits[i] == 0) continue;
        const std::span<const RowNumber> rows = rows_of(panel);
        std::array<RowNumber, kRows> passed;
        size_t count = 0;
        for (uint32_t hits = group.hits[i] & UINT32_MAX >> (kRows - rows.size()); hits != 0;
             hits &= hits - 1) {
          passed[count++] = rows[std::countr_zero(hits)];
        }
        ranking_.offer(own[i].number, std::span(passed).first(count), thread);
        group.cutoffs[i] = cutoff_of(own[i]);
      }
    }
  }

  Call& call_;
  Ranking& ranking_;
  const Problem& problem_;
  BitPanels layout_;
  std::shared_ptr<const TieOrder> order_;
  Buffer<Query> queries_;
  std::span<const RowNumber> slice_;
  Buffer<uint32_t> panels_;
};

class MatchPass : public Pass {
 public:
  MatchPass(Call& call, Buffer<RowNumber> queries, PassPlan plan, bool is_forced)
      : call_(call), queries_(std::move(queries)), plan_(std::move(plan)), is_forced_(is_forced) {}

  Buffer<RowNumber> finish(Ranking& ranking) override {
    if (plan_.kernel == Kernel::kBoxes) {
      Problem problem = ranking.problem();
      if (!plan_.tree) plan_.tree = BoxTree::of(call_, problem);
      queries_ = search_boxes(call_, *plan_.tree, queries_, ranking, !is_forced_);
      if (queries_.empty()) return {};
      problem.queries.count = queries_.size();
      plan_.kernel = choose_cpu_kernel_without_boxes(problem);
      call_.note_kernel(name_of(plan_.kernel));
    }
    if (plan_.kernel == Kernel::kScan) {
      scan(call_, queries_, ranking);
    } else if (ranking.problem().table.is_packed) {
      BitSearch(call_, queries_, ranking).run();
    } else {
      search_in_tiles(call_, queries_, ranking);
    }
    return {};
  }

 private:
  Call& call_;
  Buffer<RowNumber> queries_;
  PassPlan plan_;
  bool is_forced_;
};

class MatchProcessor : public Processor {
 public:
  MatchProcessor(Call& call, Kernel wanted) : call_(call), wanted_(wanted) {}

  Location location() const override { return Location::kHost; }

  Kernel choose_kernel(const Problem& problem) const override {
    return choose_cpu_kernel(call_, problem, wanted_);
  }

  size_t batch_size(const Problem& problem, const PassPlan& plan) override {
    const Rows& table = problem.table;
    const size_t width = table.is_packed
                             ? table.value_bytes() / 4
                             : QuantizerPlan::width_of(problem.space, table, Arithmetic::kDirect);
    // The more queries are ordered in space together, the more of the tree each shares with the
    // next.
    if (plan.kernel == Kernel::kBoxes) {
      return call_.available_for(workspace::kRankings) / (4 * width + 128) + 1;
    }
    const size_t available = call_.available_for(workspace::kQueryBatch);
    // Each batch quantizes the whole table again, which many queries must pay for.
    if (plan.kernel == Kernel::kTiled) return available / (4 * width + 128) + 1;
    // A batch reads the rows once. Its queries should stay in the cache, unless they are few.
    const size_t query_bytes = 16 * width + 128;
    return std::clamp<size_t>(available / query_bytes, 1,
                              std::clamp<size_t>(kMiB / query_bytes, 32, 64));
  }

  std::unique_ptr<Pass> start(const Problem& /*problem*/, Buffer<RowNumber> queries,
                              const PassPlan& plan) override {
    return std::make_unique<MatchPass>(call_, std::move(queries), plan, plan.kernel == wanted_);
  }

 private:
  Call& call_;
  Kernel wanted_;
};

}  // namespace

}  // namespace pgp::cpu::match

std::unique_ptr<pgp::match::Processor> pgp::cpu::make_match_processor(Call& call,
                                                                      match::Kernel kernel) {
  return std::make_unique<match::MatchProcessor>(call, kernel);
}
