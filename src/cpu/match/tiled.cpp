#include "cpu/match/tiled.h"

#include <bit>

#include "cpu/match/tile_kernel.h"

namespace pgp::cpu::match {
namespace {

// Stores a member's columns `stride` floats apart.
auto strided_store(float* first, size_t stride) {
  return [=](uint32_t column, double value) -> double {
    return first[column * stride] = static_cast<float>(value);
  };
}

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
        std::min(call_.slice_bytes(8 * kMiB), call_.room_for(workspace::kQuantizedSlice));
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
            strided_store(group_at(i / kGroupQueries) + i % kGroupQueries, kGroupQueries));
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
                table, rows_[i],
                strided_store(panel_at(i / kPanelRows) + i % kPanelRows, kPanelRows));
            biases_[i] = row.bias;
            max_norms_[i / kPanelRows] = std::max(max_norms_[i / kPanelRows], row.max_norm);
          }
        });
  }

  // A task keeps a block of rows in the second-level cache while its groups pass over it.
  void compare_slice() {
    const size_t panel_count = max_norms_.size();
    const size_t block = std::max<size_t>(256 * kKiB / ((width_ + 1) * 4 * kPanelRows), 1);
    const size_t blocks = ceil_div(panel_count, block);
    const size_t wanted_tasks = 8 * call_.threads();
    const size_t chunk = std::clamp<size_t>(group_count_ / wanted_tasks, 1, 16);
    const size_t chunks = ceil_div(group_count_, chunk);
    const size_t parts = std::min(blocks, ceil_div(wanted_tasks, chunks));
    call_.parallel_for(chunks * parts, [&](size_t task, unsigned thread) {
      const size_t first_group = task % chunks * chunk;
      for (size_t begin = task / chunks * block; begin < panel_count; begin += parts * block) {
        const size_t end = std::min(panel_count, begin + block);
        const float max_norm = *std::max_element(&max_norms_[begin], max_norms_.data() + end);
        for (size_t group = first_group; group < std::min(group_count_, first_group + chunk);
             ++group) {
          call_.check();
          compare_block(group, begin, end, max_norm, thread);
        }
      }
    });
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

}  // namespace

void compare_tiles(Call& call, std::span<const RowNumber> queries, Ranking& ranking) {
  TiledSearch(call, queries, ranking).run();
}

}  // namespace pgp::cpu::match
