#include "cpu/index/first_pass.h"

#include <bit>
#include <cmath>

#include "core/base/prefetch.h"

namespace pgp::cpu::index {

constexpr size_t kRows = PanelLayout::kRows;

FirstPass::FirstPass(Call& call, const IndexCopy& copy, const ShortRows* short_rows,
                     Selections selections)
    : copy_(copy),
      short_rows_(short_rows),
      encoding_(short_rows != nullptr
                    ? short_rows->encoding()
                    : prune::Encoding{size_t{copy.layout().quads} * PanelLayout::kQuad}),
      selections_(selections),
      pauses_(selections.size()),
      queries_(call, encoding_,
               takes_distances() ? prune::Measure::kDistance : prune::Measure::kNegatedProduct,
               query_vectors()) {
  for (size_t i = 0; i < selections.size() && !takes_distances(); ++i) {
    const QueryTerms& terms = selections[i]->query().encoded.terms;
    queries_.widen(i, terms.per_norm + (terms.per_error - 1));
  }
}

void FirstPass::run_step(size_t first, size_t end, Buffer<Selection*>& left) {
  for (size_t begin = 0; begin < selections_.size(); begin += prune::kGroupSize) {
    const size_t size = std::min(prune::kGroupSize, selections_.size() - begin);
    std::array<double, prune::kGroupSize> cutoffs{};
    const size_t left_before = left.size();
    for (size_t i = 0; i < size; ++i) {
      cutoffs[i] = selections_[begin + i]->cutoff();
      // The first pass never keeps the rows that come last.
      if (cutoffs[i] < -kLastRow.error / 2 && !pauses_[begin + i].sits_out()) continue;
      cutoffs[i] = NAN;
      left.push_back(selections_[begin + i]);
    }
    if (left.size() - left_before == size) continue;

    std::array<prune::GroupHits, kMostPanelsInStep> hits;
    queries_.test(begin / prune::kGroupSize, cutoffs,
                  short_rows_ != nullptr ? encoding_.layout() : copy_.layout(),
                  short_rows_ != nullptr ? short_rows_->panel(first) : copy_.panel(first),
                  end - first, hits.data());
    const std::span own_hits = std::span(hits).first(end - first);
    std::array<size_t, prune::kGroupSize> counts{};
    for (size_t i = 0; i < size; ++i) counts[i] = narrow(begin + i, first, own_hits);
    for (size_t i = 0; i < size; ++i) {
      if (std::isnan(cutoffs[i])) continue;
      const bool has_failed = counts[i] > most_hits(own_hits.size());
      pauses_[begin + i].note(has_failed);
      if (has_failed) {
        left.push_back(selections_[begin + i]);
      } else if (counts[i] > 0) {
        score_hits(begin + i, first, own_hits);
      }
    }
  }
}

Buffer<float> FirstPass::query_vectors() const {
  Buffer<float> vectors(selections_.size() * encoding_.padded_columns(), 0);
  for (size_t i = 0; i < selections_.size(); ++i) {
    const EncodedQuery& query = selections_[i]->query().encoded;
    std::ranges::transform(
        query.integers, &vectors[i * encoding_.padded_columns()],
        [&](int16_t integer) { return query.terms.step * static_cast<float>(integer); });
  }
  return vectors;
}

// With more hits, scoring all rows is quicker. Without short rows a hit costs its whole panel.
size_t FirstPass::most_hits(size_t panels) const {
  return short_rows_ != nullptr ? 3 * panels + 2 : panels / 2 + 1;
}

// Applies a query's filter to its hits, asks for their records, and counts them.
size_t FirstPass::narrow(size_t query, size_t first, std::span<prune::GroupHits> hits) const {
  const Filter& filter = selections_[query]->query().filter;
  size_t count = 0;
  for (size_t panel = 0; panel < hits.size(); ++panel) {
    uint32_t& bits = hits[panel][query % prune::kGroupSize];
    if (bits != 0 && !filter.conditions.empty()) {
      bits &= passing_rows(copy_.panel(first + panel), filter);
    }
    for (uint32_t left = bits; left != 0 && count <= most_hits(hits.size()); left &= left - 1) {
      ++count;
      if (short_rows_ == nullptr) break;
      const std::byte* record =
          short_rows_->record((first + panel) * kRows + std::countr_zero(left));
      prefetch_bytes<Need::kLater>(reinterpret_cast<uintptr_t>(record),
                                   short_rows_->record_bytes());
    }
  }
  return count;
}

void FirstPass::score_hits(size_t query, size_t first,
                           std::span<const prune::GroupHits> hits) const {
  std::array<Scored, kMostPanelsInStep * kRows> passed;
  std::array<Slot, kMostPanelsInStep * kRows> slots;
  size_t count = 0;
  Scoring scoring = selections_[query]->begin_step(passed.data());
  for (size_t panel = first; panel < first + hits.size(); ++panel) {
    uint32_t bits = hits[panel - first][query % prune::kGroupSize];
    if (bits != 0 && short_rows_ == nullptr) {
      score_panels(copy_, panel, panel + 1, std::span(&scoring, 1));
    }
    for (; bits != 0; bits &= bits - 1) slots[count++] = panel * kRows + std::countr_zero(bits);
  }
  if (short_rows_ != nullptr) {
    score_records(*short_rows_, std::span(slots).first(count), scoring);
  }
  selections_[query]->end_step(scoring);
}

}  // namespace pgp::cpu::index
