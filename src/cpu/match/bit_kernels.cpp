#include "cpu/match/kernels.h"

#include <cstring>

#include "cpu/dispatch.h"
#include "cpu/match/targets.h"

// AVX3_DL has the instruction that counts the bits of each lane.
#define HWY_WANT_AVX3_DL
#define HWY_TARGET_INCLUDE "cpu/match/bit_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::match::HWY_NAMESPACE {
namespace {

constexpr size_t kRows = BitPanels::kRows;
using Lanes = hn::CappedTag<uint32_t, kRows / 2>;
using Floats = hn::Rebind<float, Lanes>;
constexpr size_t kLanes = hn::MaxLanes(Lanes());

HWY_INLINE uint32_t lane_of(const BitWord* words, size_t lane) {
  uint32_t bits = 0;
  std::memcpy(&bits, reinterpret_cast<const char*>(words) + lane * sizeof(bits), sizeof(bits));
  return bits;
}

HWY_INLINE hn::Vec<Floats> to_floats(hn::Vec<Lanes> counts) {
  return hn::ConvertTo(Floats(), hn::BitCast(hn::RebindToSigned<Lanes>(), counts));
}

// kWords is 0 if the width is known only at run time.
template <bool kIsJaccard, size_t kWords>
HWY_FLATTEN size_t scan_sized_rows(const Rows& table, size_t begin, size_t end,
                                   const BitWord* query, double radius, RowNumber* passed) {
  constexpr size_t kBytesAhead = 2048;
  constexpr size_t kWordsInVector = kLanes / 2;
  const size_t words = kWords != 0 ? kWords : words_for(table.width);
  // Summing a vector's lanes costs as much as counting several words.
  const size_t vectors = kLanes >= 8 && words >= 16 ? words * 2 / kLanes : 0;
  // The product below must not round under a count that is just within the radius.
  const double reach = radius * (1 + 0x1p-50);
  const BitWord* row = table.words(begin);
  size_t count = 0;
  for (size_t number = begin; number < end; ++number, row += words) {
    __builtin_prefetch(reinterpret_cast<const char*>(row) + kBytesAhead);
    int64_t differing = 0;
    int64_t either = 0;
    if (vectors > 0) {
      const Lanes tag;
      const auto sums = count_bits<2>(tag, vectors, [&](size_t i, const auto& add) HWY_ATTR {
        const auto* lanes = reinterpret_cast<const uint32_t*>(row) + i * kLanes;
        __builtin_prefetch(reinterpret_cast<const char*>(lanes) + kBytesAhead);
        const auto p = hn::LoadU(tag, reinterpret_cast<const uint32_t*>(query) + i * kLanes);
        const auto x = hn::LoadU(tag, lanes);
        add(0, p ^ x);
        if constexpr (kIsJaccard) add(1, p | x);
      });
      differing = hn::GetLane(hn::SumOfLanes(tag, sums[0]));
      if constexpr (kIsJaccard) either = hn::GetLane(hn::SumOfLanes(tag, sums[1]));
    }
    for (size_t i = vectors * kWordsInVector; i < words; ++i) {
      differing += static_cast<int64_t>(hwy::PopCount(query[i] ^ row[i]));
      if constexpr (kIsJaccard) either += static_cast<int64_t>(hwy::PopCount(query[i] | row[i]));
    }
    const auto divisor = static_cast<double>(std::max<int64_t>(either, 1));
    if (static_cast<double>(differing) <= reach * divisor) passed[count++] = number;
  }
  return count;
}

template <bool kIsJaccard>
auto scan_for_words(size_t words) {
  switch (words) {
    case 1:
      return scan_sized_rows<kIsJaccard, 1>;
    case 2:
      return scan_sized_rows<kIsJaccard, 2>;
    case 4:
      return scan_sized_rows<kIsJaccard, 4>;
    default:
      return scan_sized_rows<kIsJaccard, 0>;
  }
}

size_t scan_bit_rows_here(Metric metric, const Rows& table, size_t begin, size_t end,
                          const BitWord* query, double radius, RowNumber* passed) {
  const size_t words = words_for(table.width);
  const auto kernel =
      metric == Metric::kJaccard ? scan_for_words<true>(words) : scan_for_words<false>(words);
  return kernel(table, begin, end, query, radius, passed);
}

HWY_FLATTEN void fill_bit_panel_here(const Rows& table, std::span<const RowNumber> rows,
                                     uint32_t* panel) {
  const BitPanels layout(table.width);
  const Lanes tag;
  uint32_t* bits = panel + kRows;
  if (rows.size() < kRows) std::fill_n(panel, layout.size(), 0);
  for (const RowNumber row : rows) table.prefetch(row);
  for (size_t position = 0; position < rows.size(); ++position) {
    const BitWord* words = table.words(rows[position]);
    for (size_t i = 0; i < layout.lanes; ++i) bits[i * kRows + position] = lane_of(words, i);
  }
  for (size_t position = 0; position < kRows; position += kLanes) {
    const auto counts = count_bits<1>(tag, layout.lanes, [&](size_t i, const auto& add) HWY_ATTR {
      add(0, hn::Load(tag, bits + i * kRows + position));
    });
    hn::Store(counts[0], tag, panel + position);
  }
}

HWY_FLATTEN size_t find_bit_hits_here(const BitPanels& layout, const uint32_t* panels, size_t count,
                                      BitGroup& group) {
  constexpr size_t kQueries = BitGroup::kQueries;
  constexpr size_t kVectors = 2;
  const Lanes tag;
  const Floats floats;
  const auto queries = group.queries;
  const size_t lanes = layout.lanes;
  group.hits = {};
  for (size_t panel = 0; panel < count; ++panel, panels += layout.size()) {
    bool has_hits = false;
    for (size_t position = 0; position < kRows; position += kVectors * kLanes) {
      const uint32_t* bits = panels + kRows + position;
      const auto common =
          count_bits<kQueries * kVectors>(tag, lanes, [&](size_t i, const auto& add) HWY_ATTR {
            const auto left = hn::Load(tag, bits + i * kRows);
            const auto right = hn::Load(tag, bits + i * kRows + kLanes);
#pragma GCC unroll 4
            for (size_t query = 0; query < kQueries; ++query) {
              const auto own = hn::Set(tag, lane_of(queries[query], i));
              add(query * kVectors, left & own);
              add(query * kVectors + 1, right & own);
            }
          });

      // A margin is not below 0 for a row that passes.
      std::array<hn::Vec<Floats>, kQueries * kVectors> margins;
      auto best = hn::Set(floats, -1);
#pragma GCC unroll 8
      for (size_t i = 0; i < margins.size(); ++i) {
        const BitCutoff& cutoff = group.cutoffs[i / kVectors];
        const auto row_bits = to_floats(hn::Load(tag, panels + position + i % kVectors * kLanes));
        margins[i] = hn::MulSub(to_floats(common[i]), hn::Set(floats, cutoff.gain),
                                row_bits + hn::Set(floats, cutoff.least));
        best = hn::Max(best, margins[i]);
      }
      if (hn::AllTrue(floats, best < hn::Zero(floats))) [[likely]] {
        continue;
      }
      has_hits = true;
#pragma GCC unroll 8
      for (size_t i = 0; i < margins.size(); ++i) {
        const uint32_t passed = bits_of(floats, margins[i] >= hn::Zero(floats));
        group.hits[i / kVectors] |= passed << (position + i % kVectors * kLanes);
      }
    }
    if (has_hits) return panel;
  }
  return count;
}

}  // namespace
}  // namespace pgp::cpu::match::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::match {

size_t scan_bit_rows(Metric metric, const Rows& table, size_t begin, size_t end,
                     const BitWord* query, double radius, RowNumber* passed) {
  return PGP_BEST_VERSION(scan_bit_rows_here)(metric, table, begin, end, query, radius, passed);
}

void fill_bit_panel(const Rows& table, std::span<const RowNumber> rows, uint32_t* panel) {
  PGP_BEST_VERSION(fill_bit_panel_here)(table, rows, panel);
}

size_t find_bit_hits(const BitPanels& layout, const uint32_t* panels, size_t count,
                     BitGroup& group) {
  return PGP_BEST_VERSION(find_bit_hits_here)(layout, panels, count, group);
}

}  // namespace pgp::cpu::match
#endif
