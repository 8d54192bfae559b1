#include "cpu/match/kernels.h"

#include <array>

#include "core/match/scan_query.h"
#include "cpu/dispatch.h"
#include "cpu/match/targets.h"

#define HWY_TARGET_INCLUDE "cpu/match/scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::match::HWY_NAMESPACE {

#include "core/match/scan_bounds-inl.h"

template <class T>
class Pair {
 public:
  Pair(const ScanQuery<T>& query, const T* row) : query_(query), row_(row) {}

  T first() const { return row_[0]; }
  size_t width() const { return query_.width; }

  template <size_t kCount, class Step>
  HWY_INLINE std::array<T, kCount> sums(T added, const Step& step) const {
    std::array<V, kCount> even;
    even.fill(hn::Zero(D()));
    std::array<V, kCount> odd = even;
    sweep(added, step, even.data(), odd.data());
    std::array<T, kCount> totals;
    for (size_t i = 0; i < kCount; ++i) {
      totals[i] = hn::GetLane(hn::SumOfLanes(D(), even[i] + odd[i]));
    }
    return totals;
  }

  template <class Term>
  HWY_INLINE T largest(T added, const Term& term) const {
    V even = hn::Zero(D());
    V odd = even;
    sweep(
        added, [&](V p, V, V x, V* most) HWY_ATTR { *most = hn::Max(*most, term(p, x)); }, &even,
        &odd);
    return hn::GetLane(hn::MaxOfLanes(D(), hn::Max(even, odd)));
  }

 private:
  using D = hn::CappedTag<T, FeatureTable::kPadding / sizeof(T)>;
  using V = hn::Vec<D>;

  // Two chains of sums hide the latency of an addition.
  template <class Step>
  HWY_INLINE void sweep(T added, const Step& step, V* even, V* odd) const {
    constexpr size_t kLanes = hn::MaxLanes(D());
    constexpr size_t kBytesAhead = 2048;
    const auto row_at = [&](size_t i) HWY_ATTR {
      __builtin_prefetch(reinterpret_cast<const char*>(row_ + i) + kBytesAhead);
      const V x = hn::LoadU(D(), row_ + i);
      return __builtin_constant_p(added) && added == 0 ? x : x + hn::Set(D(), added);
    };
    const auto add = [&](size_t i, V x, V* sums) HWY_ATTR {
      step(hn::Load(D(), query_.values() + i), hn::Load(D(), query_.logarithms() + i), x, sums);
    };
    size_t i = 0;
    for (; i + 2 * kLanes <= width(); i += 2 * kLanes) {
      add(i, row_at(i), even);
      add(i + kLanes, row_at(i + kLanes), odd);
    }
    for (; i < width(); i += kLanes) {
      add(i, hn::IfThenElseZero(hn::FirstN(D(), width() - i), row_at(i)), even);
    }
  }

  ScanQuery<T> query_;
  const T* row_;
};

template <class T, Metric kMetric>
HWY_FLATTEN size_t scan_typed_rows(const Rows& table, size_t begin, size_t end, const void* run,
                                   double radius, RowNumber* passed) {
  const ScanQuery<T> query{static_cast<const T*>(run), table.width};
  const auto constants = query.constants();
  size_t count = 0;
  for (size_t row = begin; row < end; ++row) {
    const Pair<T> pair(query, table.numbers<T>(row));
    if (ScanBounds<T>::template of<kMetric>(pair, constants).lower <= radius) passed[count++] = row;
  }
  return count;
}

// Writes those of the rows from `begin` to `end` that may be within `radius` of a ScanQuery, and
// returns their number.
size_t scan_rows(Metric metric, const Rows& table, size_t begin, size_t end, const void* run,
                 double radius, RowNumber* passed) {
  const auto kernel = with_scanned_metric(metric, [&](auto metric_constant) {
    constexpr Metric kMetric = decltype(metric_constant)::value;
    return table.is_double ? scan_typed_rows<double, kMetric> : scan_typed_rows<float, kMetric>;
  });
  return kernel(table, begin, end, run, radius, passed);
}

}  // namespace pgp::cpu::match::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::match {
namespace {

constexpr size_t kMostRowsPerStep = 64;

// query_at(i) gives the i-th query as `kernel` takes it.
template <class Kernel, class QueryAt>
void scan_table(Call& call, std::span<const RowNumber> queries, Ranking& ranking, Kernel kernel,
                const QueryAt& query_at) {
  const Problem& problem = ranking.problem();
  const Rows& table = problem.table;
  const size_t row_bytes = std::max<size_t>(table.row_bytes(), 64);
  // A step's rows stay in the nearest cache for all the queries, and the radius falls between
  // steps.
  const size_t step = std::clamp<size_t>(16 * kKiB / row_bytes, 1, kMostRowsPerStep);
  const size_t chunk = ceil_div(call.slice_bytes(kMiB), row_bytes);
  const size_t chunks = ceil_div(table.count, chunk);
  const Shuffle order(chunks);
  call.add_slices(chunks);
  call.parallel_for(chunks, [&](size_t task, unsigned thread) {
    std::array<RowNumber, kMostRowsPerStep> passed;
    const size_t last = std::min(table.count, (order[task] + 1) * chunk);
    for (size_t begin = order[task] * chunk; begin < last; begin += step) {
      call.check();
      for (size_t i = 0; i < queries.size(); ++i) {
        const size_t count =
            kernel(problem.space.metric(), table, begin, std::min(last, begin + step), query_at(i),
                   ranking.radius(queries[i]), passed.data());
        if (count > 0) ranking.offer(queries[i], std::span(passed).first(count), thread);
      }
    }
  });
}

template <class T>
void scan_numbers(Call& call, std::span<const RowNumber> queries, Ranking& ranking) {
  const Buffer<T> runs = make_scan_queries<T>(ranking.problem(), queries);
  const size_t run_size = runs.size() / queries.size();
  scan_table(call, queries, ranking, PGP_BEST_VERSION(scan_rows),
             [&](size_t i) { return &runs[i * run_size]; });
}

}  // namespace

void scan(Call& call, std::span<const RowNumber> queries, Ranking& ranking) {
  const Problem& problem = ranking.problem();
  if (problem.table.is_packed) {
    return scan_table(call, queries, ranking, scan_bit_rows,
                      [&](size_t i) { return problem.queries.words(queries[i]); });
  }
  (problem.table.is_double ? scan_numbers<double> : scan_numbers<float>)(call, queries, ranking);
}

}  // namespace pgp::cpu::match
#endif
