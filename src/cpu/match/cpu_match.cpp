// Matching on threads: the processor, and how it takes many queries through a table in tiles.
#include <bit>

#include "cpu/match/kernels.h"

namespace pgp::cpu::match {
namespace {

// Calls compare(first group, end group, first panel, end panel, thread) so that each group of
// queries meets each panel of rows once. A task has up to `most_groups`, and keeps a block of
// `block` panels in the second-level cache while they pass over it.
template <class Compare>
void for_each_block(Call& call, size_t groups, size_t most_groups, size_t panels, size_t block,
                    const Compare& compare) {
  const size_t wanted_tasks = 8 * call.threads();
  const size_t chunk = std::clamp<size_t>(groups / wanted_tasks, 1, most_groups);
  const size_t chunks = ceil_div(groups, chunk);
  const size_t parts = std::min(ceil_div(panels, block), ceil_div(wanted_tasks, chunks));
  call.parallel_for(chunks * parts, [&](size_t task, unsigned thread) {
    const size_t first = task % chunks * chunk;
    for (size_t begin = task / chunks * block; begin < panels; begin += parts * block) {
      compare(first, std::min(groups, first + chunk), begin, std::min(panels, begin + block),
              thread);
    }
  });
}

// Quantizes both sides and compares them in tiles that fit the registers, as a matrix product does.
// Quantizes the queries once, and the table a slice at a time.
class TiledSearch {
 public:
  TiledSearch(Call& call, std::span<const RowNumber> queries, Ranking& ranking)
      : call_(call),
        queries_(queries),
        ranking_(ranking),
        plan_(call, ranking.problem().space, ranking.problem().table, Arithmetic::kSingleProduct),
        width_(plan_.quantizer().width),
        group_count_(ceil_div(queries.size(), kGroupQueries)),
        groups_(group_count_ * kGroupQueries * width_),
        tolerances_(queries.size()) {}

  void run() {
    quantize_queries();
    const size_t rows = ranking_.problem().table.count;
    const size_t bytes =
        std::min(call_.slice_bytes(8 * kMiB), call_.available_for(workspace::kQuantizedSlice));
    const size_t slice_rows = ceil_div(bytes + 1, (width_ + 2) * 4 * kPanelRows) * kPanelRows;
    const size_t slices = ceil_div(rows, slice_rows);
    const Shuffle order(slices);
    for (size_t slice = 0; slice < slices; ++slice) {
      quantize_rows(order[slice] * slice_rows, std::min(rows, (order[slice] + 1) * slice_rows));
      compare_slice();
      call_.add_slices(1);
      const double done = ranking_.begin() + queries_.size() * (slice + 1.0) / slices;
      call_.set_progress(done / ranking_.problem().queries.count);
    }
  }

 private:
  // How many items make a task, if the work for each is about proportional to the values of
  // `members` rows.
  size_t grain_for(size_t members) const { return ceil_div(32768, members * (width_ + 8)); }

  void quantize_queries() {
    const size_t grain = grain_for(kGroupQueries);
    call_.parallel_ranges(group_count_, grain, [&](size_t begin, size_t end, unsigned) {
      std::fill(group_at(begin), group_at(end), 1.0F);
      for (size_t i = begin * kGroupQueries; i < std::min(end * kGroupQueries, queries_.size());
           ++i) {
        tolerances_[i] = plan_.quantizer().quantize_query<OneLane>(
            ranking_.problem().queries, queries_[i],
            FloatStore{group_at(i / kGroupQueries) + i % kGroupQueries, kGroupQueries});
      }
    });
  }

  void quantize_rows(size_t first, size_t last) {
    const size_t count = last - first;
    const size_t panel_count = ceil_div(count, kPanelRows);
    rows_.resize(count);
    panels_.resize(panel_count * kPanelRows * width_);
    biases_.resize(panel_count * kPanelRows);
    max_norms_.assign(panel_count, 0);
    // The last panel is filled up with rows whose scores are NaN.
    std::fill(panel_at(panel_count - 1), panel_at(panel_count), 1.0F);
    std::fill(biases_.begin() + count, biases_.end(), NAN);
    const Shuffle order(count);
    const Rows& table = ranking_.problem().table;
    call_.parallel_ranges(
        count, grain_for(kPanelRows) * kPanelRows, [&](size_t begin, size_t end, unsigned) {
          for (size_t i = begin; i < end; ++i) rows_[i] = first + order[i];
          for (size_t i = begin; i < end; ++i) {
            call_.check();
            if (i + 2 < end) table.prefetch(rows_[i + 2]);
            const QuantizedRow row = plan_.quantizer().quantize_row<OneLane>(
                table, rows_[i], FloatStore{panel_at(i / kPanelRows) + i % kPanelRows, kPanelRows});
            biases_[i] = row.bias;
            max_norms_[i / kPanelRows] = std::max(max_norms_[i / kPanelRows], row.max_norm);
          }
        });
  }

  void compare_slice() {
    const auto compare = [&](size_t group, size_t end_group, size_t begin, size_t end,
                             unsigned thread) {
      const float max_norm = *std::max_element(&max_norms_[begin], max_norms_.data() + end);
      for (; group < end_group; ++group) {
        call_.check();
        compare_block(group, begin, end, max_norm, thread);
      }
    };
    const size_t block = std::max<size_t>(256 * kKiB / ((width_ + 1) * 4 * kPanelRows), 1);
    for_each_block(call_, group_count_, 16, max_norms_.size(), block, compare);
  }

  void compare_block(size_t group, size_t begin, size_t end, float max_norm, unsigned thread) {
    const size_t first = group * kGroupQueries;
    const auto cutoff_of = [&](size_t i) {
      return i < queries_.size()
                 ? tolerances_[i].highest_score(ranking_.radius(queries_[i]), max_norm)
                 : NAN;
    };
    std::array<float, kGroupQueries> cutoffs;
    for (size_t i = 0; i < kGroupQueries; ++i) cutoffs[i] = cutoff_of(first + i);
    PanelHits hits;
    for (size_t panel = begin; panel < end; ++panel) {
      const PanelRun run{group_at(group), cutoffs.data(), panel_at(panel),
                         &biases_[panel * kPanelRows], end - panel};
      panel += find_hits(plan_.quantizer(), run, hits);
      for (size_t i = 0; i < kGroupQueries; ++i) {
        if (hits[i] == 0) continue;
        std::array<RowNumber, kPanelRows> passed;
        size_t count = 0;
        for (uint32_t bits = hits[i]; bits != 0; bits &= bits - 1) {
          passed[count++] = rows_[panel * kPanelRows + std::countr_zero(bits)];
        }
        ranking_.offer(queries_[first + i], std::span(passed).first(count), thread);
        cutoffs[i] = cutoff_of(first + i);
      }
    }
  }

  float* group_at(size_t group) { return groups_.data() + group * kGroupQueries * width_; }
  float* panel_at(size_t panel) { return panels_.data() + panel * kPanelRows * width_; }

  Call& call_;
  std::span<const RowNumber> queries_;
  Ranking& ranking_;
  QuantizerPlan plan_;
  size_t width_;
  size_t group_count_;
  Buffer<float> groups_;
  Buffer<Tolerance> tolerances_;
  // The current slice, in shuffled order.
  Buffer<RowNumber> rows_;
  Buffer<float> panels_;
  Buffer<float> biases_;
  Buffer<float> max_norms_;  // for each panel
};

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
      const Problem& problem = ranking.problem();
      if (!plan_.tree) plan_.tree = BoxTree::of(call_, problem);
      queries_ = search_boxes(call_, *plan_.tree, queries_, ranking, !is_forced_);
      if (!queries_.empty()) call_.note_kernel(name_of(Kernel::kTiled));
      if (!queries_.empty()) TiledSearch(call_, queries_, ranking).run();
    } else if (plan_.kernel == Kernel::kScan) {
      scan(call_, queries_, ranking);
    } else if (ranking.problem().table.is_packed) {
      BitSearch(call_, queries_, ranking).run();
    } else {
      TiledSearch(call_, queries_, ranking).run();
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
