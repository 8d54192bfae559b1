#include "cpu/index/kernels.h"

#include <array>
#include <bit>
#include <cstring>

#include "cpu/dispatch.h"
#include "cpu/match/targets.h"

#define HWY_TARGET_INCLUDE "cpu/index/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::index::HWY_NAMESPACE {

using namespace cpu::match::HWY_NAMESPACE;
namespace match = pgp::match;

#include "core/index/scores-inl.h"

constexpr size_t kRows = PanelLayout::kRows;
using Floats = hn::CappedTag<float, kRows / 2>;
using Words = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr size_t kLanes = hn::MaxLanes(Floats());

HWY_INLINE uint32_t passing_rows_here(const std::byte* panel, const Filter& filter) {
  const hn::CappedTag<Key, 8> tag;
  uint32_t passing = UINT32_MAX;
  for (const Condition& condition : filter.conditions) {
    const Key* keys = PanelLayout::keys_of(panel, condition.column);
    uint32_t holding = 0;
    if (condition.count <= 8) {
      for (const KeyRange& range :
           std::span(filter.ranges).subspan(condition.first_range, condition.count)) {
        for (size_t row = 0; row < kRows; row += hn::Lanes(tag)) {
          const auto key = hn::Load(tag, keys + row);
          const auto outside =
              hn::Or(hn::Lt(key, hn::Set(tag, range.low)), hn::Gt(key, hn::Set(tag, range.high)));
          holding |= bits_of(tag, hn::Not(outside)) << row;
        }
      }
    } else {
      for (size_t row = 0; row < kRows; ++row) {
        holding |= (condition.holds(filter.ranges.data(), keys[row]) ? 1U : 0U) << row;
      }
    }
    passing &= holding;
  }
  return passing;
}

// A panel is swept once for each vector of its rows. Meanwhile the sweeps fetch the next panel in
// the order of its bytes, each its own part from `ahead` on.
HWY_INLINE hn::Vec<Words> load_quad(const int32_t* words, size_t quad, const int32_t* ahead) {
  __builtin_prefetch(ahead + quad * kLanes);
  return hn::Load(Words(), words + quad * kRows);
}

template <size_t kQueries>
HWY_INLINE std::array<Vector, kQueries> multiply(const int32_t* words, size_t quads,
                                                 const int32_t* ahead, const Scoring* group) {
  std::array<hn::Vec<Words>, kQueries> sums;
  sums.fill(hn::Zero(Words()));
  auto spare_sums = sums;
  for (size_t quad = 0; quad < quads; ++quad) {
#if HWY_TARGET == HWY_SCALAR
    const int32_t word = hn::GetLane(load_quad(words, quad, ahead));
    for (size_t i = 0; i < kQueries; ++i) {
      const Buffer<int16_t>& integers = group[i].query->encoded.integers;
      for (size_t byte = 0; byte < PanelLayout::kQuad; ++byte) {
        sums[i] += hn::Set(Words(), static_cast<int8_t>(word >> 8 * byte) *
                                        integers[quad * PanelLayout::kQuad + byte]);
      }
    }
#else
    const hn::Repartition<int16_t, Words> halves;
    const auto bytes = hn::BitCast(halves, load_quad(words, quad, ahead));
    const auto even = hn::ShiftRight<8>(hn::ShiftLeft<8>(bytes));
    const auto odd = hn::ShiftRight<8>(bytes);
#pragma GCC unroll 4
    for (size_t i = 0; i < kQueries; ++i) {
      const auto pair = [&](size_t which) HWY_ATTR {
        return hn::BitCast(halves, hn::Set(Words(), group[i].pairs[2 * quad + which]));
      };
      sums[i] = hn::ReorderWidenMulAccumulate(Words(), even, pair(0), sums[i], spare_sums[i]);
      sums[i] = hn::ReorderWidenMulAccumulate(Words(), odd, pair(1), sums[i], spare_sums[i]);
    }
#endif
  }
  std::array<Vector, kQueries> products;
#pragma GCC unroll 4
  for (size_t i = 0; i < kQueries; ++i) {
    products[i] = hn::ConvertTo(Floats(), hn::RearrangeToOddPlusEven(sums[i], spare_sums[i]));
  }
  return products;
}

template <size_t kQueries>
HWY_INLINE std::array<Vector, kQueries> count_common(const int32_t* words, size_t quads,
                                                     const int32_t* ahead, const Scoring* group) {
  const hn::RebindToUnsigned<Words> tag;
  const auto counts = count_bits<kQueries>(tag, quads, [&](size_t quad, const auto& add) HWY_ATTR {
    const auto row = hn::BitCast(tag, load_quad(words, quad, ahead));
#pragma GCC unroll 4
    for (size_t i = 0; i < kQueries; ++i) {
      uint32_t own = 0;
      std::memcpy(&own, &group[i].query->encoded.bits[quad * sizeof(own)], sizeof(own));
      add(i, row & hn::Set(tag, own));
    }
  });
  std::array<Vector, kQueries> sums;
#pragma GCC unroll 4
  for (size_t i = 0; i < kQueries; ++i) {
    sums[i] = hn::ConvertTo(Floats(), hn::BitCast(Words(), counts[i]));
  }
  return sums;
}

template <match::Form kForm, size_t kQueries>
HWY_INLINE std::array<Vector, kQueries> add_columns(const int32_t* words, size_t quads,
                                                    const int32_t* ahead, const Scoring* group,
                                                    Vector scale, const float* centre) {
  const Floats tag;
  std::array<Vector, kQueries> sums;
  sums.fill(hn::Zero(tag));
  for (size_t quad = 0; quad < quads; ++quad) {
    auto bytes = load_quad(words, quad, ahead);
#pragma GCC unroll 4
    for (size_t done = 0; done < PanelLayout::kQuad; ++done, bytes = hn::ShiftLeft<8>(bytes)) {
      const size_t column = (quad + 1) * PanelLayout::kQuad - 1 - done;
      const Vector row = hn::ConvertTo(tag, hn::ShiftRight<24>(bytes)) * scale;
      const Vector middle =
          hn::Set(tag, kForm == match::Form::kMixtureEntropy ? centre[column] : 0);
#pragma GCC unroll 4
      for (size_t i = 0; i < kQueries; ++i) {
        const Vector encoded = hn::Set(tag, group[i].query->encoded.numbers[column]);
        sums[i] = add_column<kForm>(sums[i], encoded, middle, row);
      }
    }
  }
  return sums;
}

template <match::Form kForm, size_t kQueries>
HWY_FLATTEN void score_run(const IndexCopy& copy, size_t first, size_t end, Scoring* group) {
  constexpr size_t kPanelsAhead = 8;
  constexpr uint32_t kAllLanes = (1U << kLanes) - 1;
  const Floats tag;
  const PanelLayout layout = copy.layout();
  for (size_t number = first; number < end; ++number) {
    const std::byte* panel = copy.panel(number);
    std::array<uint32_t, kQueries> passing;
    uint32_t any_passing = 0;
    for (size_t i = 0; i < kQueries; ++i) {
      any_passing |= passing[i] = passing_rows_here(panel, group[i].query->filter);
    }
    const auto* later = reinterpret_cast<const char*>(panel) + kPanelsAhead * layout.bytes();
    for (const Condition& condition : group[0].query->filter.conditions) {
      const size_t keys_at = (sizeof(RowTerms) + condition.column * sizeof(Key)) * kRows;
      for (size_t byte = 0; byte < kRows * sizeof(Key); byte += 64) {
        __builtin_prefetch(later + keys_at + byte);
      }
    }
    // Under a selective filter, the next panel will probably be skipped.
    const std::byte* next = panel + (std::popcount(any_passing) > 1 ? layout.bytes() : 0);
    for (size_t byte = 0; byte < kRows * sizeof(RowTerms); byte += 64)
      __builtin_prefetch(next + byte);
    for (size_t row = 0; row < kRows; row += kLanes) {
      if ((any_passing >> row & kAllLanes) == 0) continue;
      const Vector scale = hn::Load(tag, PanelLayout::scales(panel) + row);
      const Vector norm = hn::Load(tag, PanelLayout::norms(panel) + row);
      const Vector error = hn::Load(tag, PanelLayout::errors(panel) + row);
      const int32_t* words = layout.words(panel) + row;
      const int32_t* ahead = layout.words(next) + row * layout.quads;
      std::array<Vector, kQueries> sums;
      if constexpr (is_integer_form(kForm)) {
        sums = multiply<kQueries>(words, layout.quads, ahead, group);
      } else if constexpr (match::takes_bits(kForm)) {
        sums = count_common<kQueries>(words, layout.quads, ahead, group);
      } else {
        sums = add_columns<kForm, kQueries>(words, layout.quads, ahead, group, scale,
                                            copy.quantizer().kernel_centre().data());
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < kQueries; ++i) {
        Scoring& own = group[i];
        const Vector score = score_of<kForm>(sums[i], own.query->encoded.terms, scale, norm, error);
        uint32_t hits = bits_of(tag, hn::Lt(score, hn::Set(tag, own.cutoff))) & passing[i] >> row;
        if (hits == 0) [[likely]] {
          continue;
        }
        std::array<float, kLanes> scores;
        hn::StoreU(score, tag, scores.data());
        for (; hits != 0; hits &= hits - 1) {
          const size_t lane = std::countr_zero(hits);
          own.passed[own.count++] = {scores[lane], static_cast<Slot>(number * kRows + row + lane)};
        }
      }
    }
  }
}

void score_panels_here(const IndexCopy& copy, size_t first, size_t end, std::span<Scoring> group) {
  const auto kernel = with_index_form(copy.quantizer().form(), [&](auto form) {
    constexpr match::Form kForm = decltype(form)::value;
    return group.size() == 1 ? score_run<kForm, 1> : score_run<kForm, kGroupQueries>;
  });
  kernel(copy, first, end, group.data());
}

void score_records_here(const ShortRows& rows, std::span<const Slot> slots, Scoring& own) {
  const Floats tag;
  const EncodedQuery& query = own.query->encoded;
  const std::span<const int16_t> integers = query.integers;
  for (const Slot slot : slots) {
    RowTerms terms{};
    std::memcpy(&terms, rows.record(slot), sizeof(terms));
    const auto* bytes = reinterpret_cast<const int8_t*>(rows.record(slot) + sizeof(terms));
    int32_t sum = 0;
    for (size_t i = 0; i < integers.size(); ++i)
      sum += static_cast<int16_t>(bytes[i]) * integers[i];
    const auto score_as = [&](auto form) HWY_ATTR {
      return hn::GetLane(score_of<decltype(form)::value>(
          hn::Set(tag, static_cast<float>(sum)), query.terms, hn::Set(tag, terms.scale),
          hn::Set(tag, terms.norm), hn::Set(tag, terms.error)));
    };
    const float score = query.form == match::Form::kSquares
                            ? score_as(match::Constant<match::Form::kSquares>())
                            : score_as(match::Constant<match::Form::kProduct>());
    if (score < own.cutoff) own.passed[own.count++] = {score, slot};
  }
}

}  // namespace pgp::cpu::index::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::index {

Buffer<int32_t> pair_up(const EncodedQuery& encoded) {
  Buffer<int32_t> pairs;
  for (size_t quad = 0; quad < encoded.integers.size(); quad += PanelLayout::kQuad) {
    for (const size_t i : {quad, quad + 1}) {
      pairs.push_back(
          std::bit_cast<int32_t>(std::array{encoded.integers[i], encoded.integers[i + 2]}));
    }
  }
  return pairs;
}

uint32_t passing_rows(const std::byte* panel, const Filter& filter) {
  return PGP_BEST_VERSION(passing_rows_here)(panel, filter);
}

void score_panels(const IndexCopy& copy, size_t first, size_t end, std::span<Scoring> group) {
  PGP_BEST_VERSION(score_panels_here)(copy, first, end, group);
}

void score_records(const ShortRows& rows, std::span<const Slot> slots, Scoring& own) {
  PGP_BEST_VERSION(score_records_here)(rows, slots, own);
}

}  // namespace pgp::cpu::index
#endif
