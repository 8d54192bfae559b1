#include "cpu/match/kernels.h"

#include "cpu/dispatch.h"
#include "cpu/match/targets.h"

#define HWY_TARGET_INCLUDE "cpu/match/tile_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::match::HWY_NAMESPACE {

#include "core/match/terms-inl.h"

using Floats = hn::CappedTag<float, kPanelRows / 2>;
using Vector = hn::Vec<Floats>;
constexpr size_t kLanes = hn::MaxLanes(Floats());

// As many queries as leave the sums of two vectors of rows in registers.
constexpr size_t queries_at_once(Form form) {
  if (form == Form::kMixtureEntropy) return 2;
  const size_t most = kLanes == 16 ? 12 : 6;
  if (form == Form::kProduct) return most;
  return form >= Form::kSquaresOfPresent ? most / 3 : 6;
}

// Compares kQueries queries from `query` on with two vectors of rows from `row` on.
template <Form kForm, size_t kQueries>
HWY_INLINE bool compare(const Quantizer& quantizer, const PanelRun& run, size_t panel, size_t query,
                        size_t row, PanelHits& hits) {
  const Floats tag;
  std::array<PairSum<kForm, Vector>, 2 * kQueries> sums;
#pragma GCC unroll 24
  for (auto& sum : sums) sum = {hn::Zero(tag), hn::Zero(tag)};
  const float* rows = run.panels + panel * kPanelRows * quantizer.width + row;
  const float* queries = run.group + query;
  const auto add_columns = [&](size_t count, auto add) HWY_ATTR {
    for (; count > 0; --count, rows += kPanelRows, queries += kGroupQueries) {
      const Vector low = hn::Load(tag, rows);
      const Vector high = hn::Load(tag, rows + kLanes);
#pragma GCC unroll 12
      for (size_t i = 0; i < kQueries; ++i) {
        const Vector value = hn::Set(tag, queries[i]);
        add(sums[2 * i], value, low);
        add(sums[2 * i + 1], value, high);
      }
    }
  };
  add_columns(quantizer.numbers,
              [](auto& sum, Vector p, Vector x) HWY_ATTR { sum.add_number(p, x); });
  const Vector mismatch = hn::Set(tag, quantizer.mismatch());
  add_columns(quantizer.width - quantizer.numbers,
              [&](auto& sum, Vector p, Vector x) HWY_ATTR { sum.add_nominal(p, x, mismatch); });

  const auto passes = [&](size_t i) HWY_ATTR {
    const Vector bias = hn::Load(tag, run.biases + panel * kPanelRows + row + i % 2 * kLanes);
    return hn::Le(sums[i].score(bias), hn::Set(tag, run.cutoffs[query + i / 2]));
  };
  auto any = passes(0);
#pragma GCC unroll 24
  for (size_t i = 1; i < sums.size(); ++i) any = hn::Or(any, passes(i));
  if (hn::AllFalse(tag, any)) return false;
#pragma GCC unroll 24
  for (size_t i = 0; i < sums.size(); ++i) {
    hits[query + i / 2] |= bits_of(tag, passes(i)) << (row + i % 2 * kLanes);
  }
  return true;
}

template <Form kForm>
HWY_FLATTEN size_t find_hits_of_form(const Quantizer& quantizer, const PanelRun& run,
                                     PanelHits& hits) {
  constexpr size_t kQueries = queries_at_once(kForm);
  static_assert(kGroupQueries % kQueries == 0);
  hits.fill(0);
  for (size_t panel = 0; panel < run.count; ++panel) {
    bool found = false;
#pragma GCC unroll 1
    for (size_t query = 0; query < kGroupQueries; query += kQueries) {
#pragma GCC unroll 1
      for (size_t row = 0; row < kPanelRows; row += 2 * kLanes) {
        found |= compare<kForm, kQueries>(quantizer, run, panel, query, row, hits);
      }
    }
    if (found) return panel;
  }
  return run.count;
}

size_t find_hits_here(const Quantizer& quantizer, const PanelRun& run, PanelHits& hits) {
  const auto kernel = with_form(quantizer.kernel_form(), [](auto form) {
    constexpr Form kForm = decltype(form)::value;
    // The CPU always expands squares.
    return find_hits_of_form < kForm == Form::kSquares ? Form::kProduct : kForm > ;
  });
  return kernel(quantizer, run, hits);
}

}  // namespace pgp::cpu::match::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::match {

size_t find_hits(const Quantizer& quantizer, const PanelRun& run, PanelHits& hits) {
  return PGP_BEST_VERSION(find_hits_here)(quantizer, run, hits);
}

}  // namespace pgp::cpu::match
#endif
