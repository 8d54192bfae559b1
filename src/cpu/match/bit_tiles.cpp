// For rows of bits, the table passes by in slices, in the order in which rows win ties. So once a
// query has its k neighbours, a row of a later slice must be strictly nearer, and however many tie
// cost nothing.
#include "cpu/match/bit_tiles.h"

#include <bit>

#include "core/match/tie_order.h"
#include "cpu/match/bit_kernels.h"

namespace pgp::cpu::match {
namespace {

constexpr size_t kRows = BitPanels::kRows;
constexpr size_t kQueries = BitGroup::kQueries;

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
        std::min(call_.slice_bytes(8 * kMiB), call_.room_for(workspace::kQuantizedSlice));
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

  // A task keeps a block of rows in the second-level cache while its groups pass over it.
  void compare_slice() {
    const size_t groups = ceil_div(queries_.size(), kQueries);
    const size_t block = ceil_div(128 * kKiB, panel_bytes());
    const size_t wanted_tasks = 8 * call_.threads();
    const size_t chunk = std::clamp<size_t>(groups / wanted_tasks, 1, 64);
    const size_t chunks = ceil_div(groups, chunk);
    const size_t parts = std::min(ceil_div(panel_count(), block), ceil_div(wanted_tasks, chunks));
    call_.parallel_for(chunks * parts, [&](size_t task, unsigned thread) {
      const size_t first_group = task % chunks * chunk;
      for (size_t begin = task / chunks * block; begin < panel_count(); begin += parts * block) {
        for (size_t group = first_group; group < std::min(groups, first_group + chunk); ++group) {
          call_.check();
          compare_block(group * kQueries, begin, std::min(panel_count(), begin + block), thread);
        }
      }
    });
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

}  // namespace

void compare_bit_tiles(Call& call, std::span<const RowNumber> queries, Ranking& ranking) {
  BitSearch(call, queries, ranking).run();
}

}  // namespace pgp::cpu::match
