#include "core/match/scan_query.h"

#include <limits>

#include "core/match/quantizer.h"

namespace pgp::match {
namespace {

template <class T>
void write_scan_query(const Problem& problem, size_t query, T* run) {
  using Limits = std::numeric_limits<T>;
  const uint32_t width = problem.table.width;
  const auto fits = [](double value) { return std::abs(value) <= Limits::max(); };
  const auto is_precise = [](double value) {
    return value == 0 || std::abs(value) >= Limits::min();
  };

  RowTransform transform = transform_of(problem.space);
  // Where the query is not normalised, a huge row can magnify what underflow takes from it.
  const bool is_magnified = problem.space.info().can_be_negative;
  const bool needs_logarithms = transform.transform == Transform::kLogsAndMask;
  if (needs_logarithms) transform.transform = Transform::kIdentity;

  T* values = run + ScanQuery<T>::kAlignment;
  T* logarithms = values + round_up(width, ScanQuery<T>::kAlignment);
  bool is_usable = fits(transform.smoothing) && is_precise(transform.smoothing);
  const Transformed transformed = transform.apply<OneLane>(
      problem.queries, query, Side::kQuery, [&](uint32_t column, double value) {
        is_usable = is_usable && fits(value) && (!is_magnified || is_precise(value));
        if (!is_usable) return;
        values[column] = static_cast<T>(value);
        if (needs_logarithms && value > 0) logarithms[column] = static_cast<T>(std::log(value));
      });
  if (!is_usable || transformed.kind == Transformed::Kind::kExtreme) {
    run[0] = Limits::quiet_NaN();
    return;
  }
  // In double precision the error must cover the rounding of the exact formula too.
  run[0] = static_cast<T>(width + 32) * (Limits::epsilon() + 3 * DBL_EPSILON);
  run[1] = static_cast<T>(width + 32) * Limits::min();
  run[2] = static_cast<T>(transform.smoothing);
  run[3] = static_cast<T>(transformed.negative_entropy);
  run[4] = static_cast<T>(std::log(width));
}

}  // namespace

template <class T>
Buffer<T> make_scan_queries(const Problem& problem, std::span<const RowNumber> queries) {
  const size_t size = ScanQuery<T>::size_for(problem.table.width);
  Buffer<T> runs(queries.size() * size, 0);
  for (size_t i = 0; i < queries.size(); ++i)
    write_scan_query(problem, queries[i], &runs[i * size]);
  return runs;
}

template Buffer<float> make_scan_queries(const Problem&, std::span<const RowNumber>);
template Buffer<double> make_scan_queries(const Problem&, std::span<const RowNumber>);

}  // namespace pgp::match
