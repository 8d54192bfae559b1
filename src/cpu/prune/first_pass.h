// A first pass over vectors of many columns, in 8 bits a number on both sides, which rules out the
// pairs that are certainly too far apart or whose product is certainly too small. With Axes it
// reads short vectors. Joins and the index share it; docs/internals/pruning.md has the proof.
#pragma once

#include "cpu/prune/axes.h"
#include "cpu/prune/byte_tests.h"

namespace pgp::cpu::prune {

// What a pair is kept for.
enum class Measure : uint8_t {
  kDistance,        // the Euclidean one, if within the cutoff
  kNegatedProduct,  // likewise
};

// How the vectors of both sides become bytes. No value may exceed 2^51.
struct Encoding {
  size_t padded_columns() const { return round_up(columns, kColumnMultiple); }
  PanelLayout layout() const {
    const size_t bytes = axes != nullptr ? axes->short_columns() : columns;
    return {0, static_cast<uint32_t>(ceil_div(bytes, PanelLayout::kQuad))};
  }

  // Writes a panel of padded vectors. Each is within its `errors` of the true row; the errors of
  // kFirstRow, kLastRow and kFreeSlot keep their meanings.
  void fill_panel(const float* vectors, const float* errors, std::byte* panel) const;

  size_t columns;
  const Axes* axes = nullptr;
};

// The most panels that the callers test at a time.
inline constexpr size_t kMostPanelsInRun = 16;

// Queries in groups of kGroupSize.
class ByteQueries {
 public:
  // `vectors` are padded, and lie end to end.
  ByteQueries(Call& call, const Encoding& encoding, Measure measure,
              std::span<const float> vectors);

  // Allows for a true query that is up to `error` farther from its vector.
  void widen(size_t query, float error) { terms_[query].error += 1.01F * error; }

  // Sets the bits of the rows that may be within each query's cutoff, which is NaN to keep none.
  // kLastRow is never kept. The panels have the encoding's quads, and any keys.
  void test(size_t group, std::span<const double, kGroupSize> cutoffs, const PanelLayout& layout,
            const std::byte* panels, size_t count, GroupHits* hits) const;

 private:
  LinearTest test_of(const RowTerms& query, double cutoff) const;

  Measure measure_;
  size_t group_words_;
  Buffer<RowTerms> terms_;
  Buffer<int32_t> words_;
  Buffer<int32_t> sums_;
};

}  // namespace pgp::cpu::prune
