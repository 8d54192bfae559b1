// Taking many queries through a table, in tiles that fit the registers.
//
// The queries are quantized once, and the table a part at a time. A part is compared in single
// precision, or goes through a first pass in bytes (cpu/prune), after which only the pairs that are
// left are. How many were left decides the way of the next part.
#include <bit>
#include <cmath>

#include "cpu/match/kernels.h"
#include "cpu/prune/first_pass.h"

namespace pgp::cpu::match {
namespace {

static_assert(kGroupQueries == prune::kGroupSize && kPanelRows == prune::PanelLayout::kRows);

// How many items make a task, if the work for each is about proportional to `values`.
size_t grain_for(size_t values) { return ceil_div(32768, values); }

// What all ways of comparing share: the quantizer, and the quantized queries.
struct Join : Immovable {
  Join(Call& own_call, std::span<const RowNumber> own_queries, Ranking& own_ranking)
      : call(own_call),
        queries(own_queries),
        ranking(own_ranking),
        table(ranking.problem().table),
        plan(call, ranking.problem().space, table, Arithmetic::kSingleProduct),
        width(plan.quantizer().width),
        group_count(ceil_div(queries.size(), kGroupQueries)),
        groups(group_count * kGroupQueries * width),
        tolerances(queries.size()) {
    const size_t grain = grain_for(kGroupQueries * (width + 8)) * kGroupQueries;
    call.parallel_ranges(queries.size(), grain, [&](size_t begin, size_t end, unsigned) {
      std::fill_n(first_column_of(begin), round_up(end - begin, kGroupQueries) * width, 1.0F);
      for (size_t i = begin; i < end; ++i) {
        tolerances[i] = plan.quantizer().quantize_query<OneLane>(
            ranking.problem().queries, queries[i], FloatStore{first_column_of(i), kGroupQueries});
      }
    });
  }

  float* first_column_of(size_t i) {
    return groups.data() + i / kGroupQueries * kGroupQueries * width + i % kGroupQueries;
  }

  // NaN for the padding after the last query.
  float cutoff_of(size_t i, float max_norm) const {
    return i < queries.size() ? tolerances[i].highest_score(ranking.radius(queries[i]), max_norm)
                              : NAN;
  }

  Call& call;
  std::span<const RowNumber> queries;
  Ranking& ranking;
  const Rows& table;
  QuantizerPlan plan;
  size_t width;
  size_t group_count;
  Buffer<float> groups;
  Buffer<Tolerance> tolerances;
};

// Some of the table's rows, quantized. The last panel is filled up with rows whose scores are NaN.
struct Part {
  // A row's columns are `column_step` floats apart, and a panel's rows take `columns` each.
  // finish(panel) is called when a panel is complete.
  template <class Finish>
  void quantize(const Join& join, size_t columns, size_t column_step, const Finish& finish) {
    const size_t panels = ceil_div(rows.size(), kPanelRows);
    values.resize(panels * kPanelRows * columns);
    biases.assign(panels * kPanelRows, NAN);
    max_norms.assign(panels, 0);
    const size_t grain = grain_for(kPanelRows * (columns + 8));
    join.call.parallel_ranges(panels, grain, [&](size_t begin, size_t end, unsigned) {
      for (size_t panel = begin; panel < end; ++panel) {
        const size_t first = panel * kPanelRows;
        const size_t last = std::min(rows.size(), first + kPanelRows);
        float* own = values.data() + first * columns;
        if (last - first < kPanelRows || columns > join.width) {
          std::fill_n(own, kPanelRows * columns, column_step == 1 ? 0.0F : 1.0F);
        }
        for (size_t i = first; i < last; ++i) {
          join.call.check();
          if (i + 2 < rows.size()) join.table.prefetch(rows[i + 2]);
          const FloatStore store{own + (i - first) * (column_step == 1 ? columns : 1), column_step};
          const QuantizedRow row =
              join.plan.quantizer().quantize_row<OneLane>(join.table, rows[i], store);
          biases[i] = row.bias;
          max_norms[panel] = std::max(max_norms[panel], row.max_norm);
        }
        finish(panel);
      }
    });
  }

  // Calls compare(group, first panel, end panel, longest norm, thread) until all pairs have met.
  template <class Compare>
  void for_all_pairs(const Join& join, size_t panel_bytes, const Compare& compare) const {
    const auto compare_block = [&](size_t group, size_t end_group, size_t begin, size_t end,
                                   unsigned thread) {
      const float max_norm = *std::max_element(&max_norms[begin], max_norms.data() + end);
      for (; group < end_group; ++group) {
        join.call.check();
        compare(group, begin, end, max_norm, thread);
      }
    };
    const size_t block = std::max<size_t>(256 * kKiB / panel_bytes, 1);
    for_each_block(join.call, join.group_count, 16, max_norms.size(), block, compare_block);
  }

  Buffer<RowNumber> rows;
  Buffer<float> values;
  Buffer<float> biases;
  Buffer<float> max_norms;  // for each panel
};

void compare_in_floats(Join& join, Part& part) {
  part.quantize(join, join.width, kPanelRows, [](size_t) {});
  const auto compare = [&](size_t group, size_t begin, size_t end, float max_norm,
                           unsigned thread) {
    const size_t first = group * kGroupQueries;
    std::array<float, kGroupQueries> cutoffs;
    for (size_t i = 0; i < kGroupQueries; ++i) cutoffs[i] = join.cutoff_of(first + i, max_norm);
    PanelHits hits;
    for (size_t panel = begin; panel < end; ++panel) {
      const PanelRun run{join.first_column_of(first), cutoffs.data(),
                         part.values.data() + panel * kPanelRows * join.width,
                         &part.biases[panel * kPanelRows], end - panel};
      panel += find_hits(join.plan.quantizer(), run, hits);
      for (size_t i = 0; i < kGroupQueries; ++i) {
        if (hits[i] == 0) continue;
        std::array<RowNumber, kPanelRows> passed;
        size_t count = 0;
        for (uint32_t bits = hits[i]; bits != 0; bits &= bits - 1) {
          passed[count++] = part.rows[panel * kPanelRows + std::countr_zero(bits)];
        }
        join.ranking.offer(join.queries[first + i], std::span(passed).first(count), thread);
        cutoffs[i] = join.cutoff_of(first + i, max_norm);
      }
    }
  };
  part.for_all_pairs(join, (join.width + 1) * sizeof(float) * kPanelRows, compare);
}

// Compares parts after a first pass. The tiles' queries are -2 u for distances and -u for products,
// while the first pass takes u.
class ByteSearch {
 public:
  ByteSearch(Join& join, std::optional<prune::Axes> axes)
      : join_(join),
        axes_(std::move(axes)),
        encoding_{join.width, axes_ ? &*axes_ : nullptr},
        columns_(encoding_.padded_columns()),
        factor_(join.plan.quantizer().is_expanded() ? -2 : -1),
        vectors_(query_vectors()),
        queries_(join.call, encoding_,
                 factor_ == -2 ? prune::Measure::kDistance : prune::Measure::kNegatedProduct,
                 vectors_) {}

  size_t byte_columns() const {
    return size_t{encoding_.layout().quads} * prune::PanelLayout::kQuad;
  }

  // The share of the pairs that the first pass keeps, for some queries and a short part.
  double try_out(Part& part) {
    load(part);
    const size_t groups = std::min<size_t>(join_.group_count, 8);
    const Run run{0, part.max_norms.size(), std::ranges::max(part.max_norms), 0};
    const Shuffle order(join_.group_count);
    size_t kept = 0;
    size_t queries = 0;
    for (size_t i = 0; i < groups; ++i) {
      const Tested tested = test(order[i], run);
      queries += tested.queries;
      for (const prune::GroupHits& hits : std::span(tested.hits).first(run.panels)) {
        for (const uint32_t bits : std::span(hits).first(tested.queries))
          kept += std::popcount(bits);
      }
    }
    return static_cast<double>(kept) / static_cast<double>(queries * part.rows.size());
  }

  // Returns the share of the pairs that the first pass has kept in vain. `done` rows have come
  // before.
  double compare(Part& part, size_t done) {
    load(part);
    std::atomic<size_t> in_vain = 0;
    part.for_all_pairs(
        join_, encoding_.layout().bytes(),
        [&](size_t group, size_t begin, size_t end, float max_norm, unsigned thread) {
          size_t own = 0;
          // Runs grow, since the radii fall quickly at first.
          for (size_t panel = begin, count = 0; panel < end; panel += count) {
            count = std::min({std::max<size_t>(done / kPanelRows + panel - begin, 1),
                              prune::kMostPanelsInRun, end - panel});
            own += compare_run(part, group, {panel, count, max_norm, thread});
          }
          in_vain += own;
        });
    return static_cast<double>(in_vain) /
           static_cast<double>(part.rows.size() * join_.queries.size());
  }

 private:
  struct Run {
    size_t first_panel;
    size_t panels;
    float max_norm;
    unsigned thread;
  };

  struct Tested {
    size_t queries;
    std::array<float, kGroupQueries> cutoffs;
    std::array<prune::GroupHits, prune::kMostPanelsInRun> hits;
  };

  struct Scored {
    float score;
    uint32_t position;  // in the part
  };

  Buffer<float> query_vectors() {
    Buffer<float> vectors(join_.queries.size() * columns_);
    const auto copy = [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        const float* first = join_.first_column_of(i);
        for (size_t column = 0; column < columns_; ++column) {
          vectors[i * columns_ + column] =
              column < join_.width ? first[column * kGroupQueries] * (1 / factor_) : 0;
        }
      }
    };
    join_.call.parallel_ranges(join_.queries.size(), grain_for(columns_), copy);
    return vectors;
  }

  void load(Part& part) {
    const size_t panel_bytes = encoding_.layout().bytes();
    panels_.resize(ceil_div(part.rows.size(), kPanelRows) * panel_bytes);
    part.quantize(join_, columns_, 1, [&](size_t panel) {
      // Ignoring a bias beyond the squared norm only lowers a score.
      std::array<float, kPanelRows> errors;
      for (size_t i = 0; i < kPanelRows; ++i) {
        const float bias = part.biases[panel * kPanelRows + i];
        errors[i] = std::isnan(bias) ? NAN : (bias == -HUGE_VALF ? HUGE_VALF : 0);
      }
      encoding_.fill_panel(&part.values[panel * kPanelRows * columns_], errors.data(),
                           &panels_[panel * panel_bytes]);
    });
  }

  Tested test(size_t group, const Run& run) const {
    const size_t first = group * kGroupQueries;
    Tested tested;
    tested.queries = std::min(kGroupQueries, join_.queries.size() - first);
    std::array<double, kGroupQueries> measures{};
    for (size_t i = 0; i < tested.queries; ++i) {
      measures[i] = tested.cutoffs[i] = join_.cutoff_of(first + i, run.max_norm);
      if (factor_ == -1) continue;
      measures[i] = std::sqrt(std::max(measures[i] + join_.tolerances[first + i].offset, 0.0));
    }
    const prune::PanelLayout layout = encoding_.layout();
    queries_.test(group, measures, layout, &panels_[run.first_panel * layout.bytes()], run.panels,
                  tested.hits.data());
    return tested;
  }

  size_t compare_run(const Part& part, size_t group, const Run& run) {
    const size_t first = group * kGroupQueries;
    const auto [size, cutoffs, hits] = test(group, run);
    size_t in_vain = 0;
    std::array<Scored, prune::kMostPanelsInRun * kPanelRows> kept;
    for (size_t i = 0; i < size; ++i) {
      size_t count = 0;
      for (size_t panel = 0; panel < run.panels; ++panel) {
        for (uint32_t bits = hits[panel][i]; bits != 0; bits &= bits - 1) {
          const size_t position = (run.first_panel + panel) * kPanelRows + std::countr_zero(bits);
          const float score = part.biases[position] +
                              factor_ * prune::dot(&vectors_[(first + i) * columns_],
                                                   &part.values[position * columns_], columns_);
          kept[count] = {score, static_cast<uint32_t>(position)};
          ++(score <= cutoffs[i] ? count : in_vain);
        }
      }
      if (count > 0) offer(part, first + i, std::span(kept).first(count), run);
    }
    return in_vain;
  }

  // The best rows go first, and their radius may spare the others the exact formula.
  void offer(const Part& part, size_t query, std::span<Scored> kept, const Run& run) {
    const auto row_of = [&](const Scored& each) { return part.rows[each.position]; };
    if (join_.ranking.problem().goal.k >= join_.table.count) {
      std::array<RowNumber, prune::kMostPanelsInRun * kPanelRows> rows;
      std::ranges::transform(kept, rows.begin(), row_of);
      return join_.ranking.offer(join_.queries[query], std::span(rows).first(kept.size()),
                                 run.thread);
    }
    std::ranges::sort(kept, {}, &Scored::score);
    for (const Scored& each : kept) {
      if (each.score > join_.cutoff_of(query, run.max_norm)) break;
      const RowNumber row = row_of(each);
      join_.ranking.offer(join_.queries[query], {&row, 1}, run.thread);
    }
  }

  Join& join_;
  std::optional<prune::Axes> axes_;
  prune::Encoding encoding_;
  size_t columns_;
  float factor_;
  Buffer<float> vectors_;
  prune::ByteQueries queries_;
  Buffer<std::byte> panels_;
};

// Chooses each part's way. All costs are for one pair, in multiply-adds of single precision.
class TiledSearch {
 public:
  TiledSearch(Call& call, std::span<const RowNumber> queries, Ranking& ranking)
      : join_(call, queries, ranking), columns_(round_up(join_.width, prune::kColumnMultiple)) {
    const bool takes_products =
        join_.plan.quantizer().kernel_form() == Form::kProduct && join_.table.nominals == 0;
    const bool is_large = queries.size() >= 2 * kGroupQueries && join_.table.count >= kTrialRows;
    if (!takes_products || !is_large || join_.width < 32) return;
    if (prune::byte_product_for(columns_ / prune::PanelLayout::kQuad) != prune::kWidening) {
      bytes_.tried_from = 0;
    }
    // A rotation must pay for itself, row by row and as a whole, and needs small radii.
    const size_t fitting = 64 * prune::Axes::kSamples * columns_;
    const Goal& goal = ranking.problem().goal;
    const size_t start = 512 * (goal.max_distance < kInfinity ? 1 : std::min<size_t>(goal.k, 32));
    if (prune::Axes::suit(columns_) &&
        queries.size() >= 16 * prune::Axes::most_short_columns(columns_) &&
        join_.table.count >= 2 * start && queries.size() * join_.table.count >= fitting) {
      short_bytes_.tried_from = start;
    }
  }

  void run() {
    Call& call = join_.call;
    const size_t rows = join_.table.count;
    const size_t bytes =
        std::min(call.slice_bytes(8 * kMiB), call.available_for(workspace::kQuantizedSlice));
    const size_t slice_rows = ceil_div(bytes + 1, (join_.width + 2) * 4 * kPanelRows) * kPanelRows;
    const size_t slices = ceil_div(rows, slice_rows);
    const Shuffle order(slices);
    for (size_t slice = 0; slice < slices; ++slice) {
      const size_t first = order[slice] * slice_rows;
      compare_slice(first, std::min(slice_rows, rows - first));
      call.add_slices(1);
      const double done = join_.ranking.begin() + join_.queries.size() * (slice + 1.0) / slices;
      call.set_progress(done / join_.ranking.problem().queries.count);
    }
  }

 private:
  static constexpr size_t kFirstPartRows = 64;
  static constexpr size_t kTrialRows = 256;
  static constexpr size_t kNever = SIZE_MAX;

  struct Way {
    size_t tried_from = kNever;  // rows done
    bool pays = false;
    std::optional<ByteSearch> search;
  };

  void compare_slice(size_t first, size_t count) {
    const Shuffle order(count);
    size_t begin = 0;
    const auto take_rows = [&](size_t size) {
      part_.rows.resize(std::min(size, count - begin));
      join_.call.parallel_ranges(part_.rows.size(), 8192, [&](size_t from, size_t to, unsigned) {
        for (size_t i = from; i < to; ++i) part_.rows[i] = first + order[begin + i];
      });
    };
    for (; begin < count; begin += part_.rows.size(), done_ += part_.rows.size()) {
      for (Way* way : {&bytes_, &short_bytes_}) {
        if (!is_due(*way)) continue;
        if (!way->search) prepare(*way);
        if (!way->search) continue;
        take_rows(kTrialRows);
        // Before any row is known, every pair is kept.
        judge(*way, done_ == 0 ? 0 : way->search->try_out(part_) - wanted_share());
      }
      // Parts double, so that a way that has stopped paying does little harm.
      const bool is_settled = bytes_.tried_from == kNever && short_bytes_.tried_from == kNever;
      take_rows(is_settled ? count : std::max(done_, kFirstPartRows));
      Way& way = short_bytes_.pays ? short_bytes_ : bytes_;
      if (way.pays && way.search) {
        judge(way, way.search->compare(part_, done_));
      } else {
        compare_in_floats(join_, part_);
      }
    }
  }

  // Where bytes are too coarse, short vectors of bytes are too.
  bool is_due(const Way& way) const {
    return !way.pays && done_ >= way.tried_from &&
           (&way == &bytes_ || bytes_.pays || bytes_.tried_from == kNever);
  }

  // The share of the next rows that any way must keep, since they are among the best so far.
  double wanted_share() const {
    const Goal& goal = join_.ranking.problem().goal;
    return goal.max_distance < kInfinity ? 0
                                         : static_cast<double>(goal.k) / static_cast<double>(done_);
  }

  void prepare(Way& way) {
    const bool rotates = &way == &short_bytes_;
    const size_t needed =
        7 * columns_ * join_.queries.size() + (rotates ? prune::Axes::bytes_to_fit(columns_) : 0);
    const bool fits = needed <= join_.call.available_for(workspace::kFirstPass);
    std::optional<prune::Axes> axes = fits && rotates ? fit_axes() : std::nullopt;
    if (!fits || (rotates && !axes)) {
      way.tried_from = kNever;
      return;
    }
    way.search.emplace(join_, std::move(axes));
    join_.call.note_kernel(rotates ? "axes" : "bytes");
  }

  std::optional<prune::Axes> fit_axes() {
    const Shuffle order(join_.table.count);
    return prune::Axes::fit(join_.call, columns_, [&](size_t i, float* values) {
      join_.plan.quantizer().quantize_row<OneLane>(join_.table, order[i], FloatStore{values});
    });
  }

  static double cost_of_first_pass(const ByteSearch& search) {
    const auto product = prune::byte_product_for(search.byte_columns() / prune::PanelLayout::kQuad);
    const auto columns = static_cast<double>(search.byte_columns());
    return (columns + 32) / (product == prune::kWidening ? 1 : 4);
  }

  void judge(Way& way, double share_in_vain) {
    if (!way.search) return;
    const double other = &way != &bytes_ && bytes_.pays && bytes_.search
                             ? cost_of_first_pass(*bytes_.search)
                             : static_cast<double>(join_.width);
    const auto per_pair_kept = static_cast<double>(8 * columns_ + 1500);
    way.pays = cost_of_first_pass(*way.search) + share_in_vain * per_pair_kept < other;
    // The radii will be smaller later on.
    if (!way.pays) way.tried_from = 2 * done_ + 1;
  }

  Join join_;
  size_t columns_;
  Way bytes_;
  Way short_bytes_;
  size_t done_ = 0;
  Part part_;
};

}  // namespace

void search_in_tiles(Call& call, std::span<const RowNumber> queries, Ranking& ranking) {
  TiledSearch(call, queries, ranking).run();
}

}  // namespace pgp::cpu::match
