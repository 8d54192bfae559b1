#include "core/match/distance.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace pgp::match {
namespace {

using Values = std::span<const double>;

const double kNoMatch = std::nan("");

// Four running sums in a fixed order: fast, and the same on every machine.
template <class Real, class Term>
Real sum_of(size_t count, const Term& term) {
  std::array<Real, 4> sums{};
  size_t i = 0;
  for (; i + sums.size() <= count; i += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += term(i + lane);
  }
  for (; i < count; ++i) sums[0] += term(i);
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

template <class Real>
Real total_of(Values values, Real added) {
  return sum_of<Real>(values.size(), [&](size_t i) { return values[i] + added; });
}

double euclidean(Values differences, size_t mismatches) {
  const auto squares = [&]<class Real>(Real start) {
    return start + sum_of<Real>(differences.size(),
                                [&](size_t i) { return Real{differences[i]} * differences[i]; });
  };
  const double sum = squares(static_cast<double>(mismatches));
  if (sum > 1e-280 && sum < kInfinity) return std::sqrt(sum);
  if (sum == 0 && std::ranges::all_of(differences, [](double d) { return d == 0; })) return 0;
  return static_cast<double>(std::sqrt(squares(static_cast<long double>(mismatches))));
}

template <class Real>
Real manhattan(Values differences) {
  return sum_of<Real>(differences.size(), [&](size_t i) { return std::abs(differences[i]); });
}

double gower(Values differences, size_t mismatches, size_t features) {
  const double sum = manhattan<double>(differences) + static_cast<double>(mismatches);
  if (sum < kInfinity) return sum / static_cast<double>(features);
  return static_cast<double>(manhattan<long double>(differences) / features);
}

double chebyshev(Values differences) {
  double largest = 0;
  for (const double difference : differences) largest = std::max(largest, std::abs(difference));
  return largest;
}

template <class Real, class Left, class Right>
Real one_minus_cosine(size_t count, const Left& p, const Right& x) {
  const Real pp = sum_of<Real>(count, [&](size_t i) { return p(i) * p(i); });
  const Real xx = sum_of<Real>(count, [&](size_t i) { return x(i) * x(i); });
  if (pp == 0 || xx == 0) return 1;
  const Real px = sum_of<Real>(count, [&](size_t i) { return p(i) * x(i); });
  return std::clamp<Real>(1 - px / std::sqrt(pp * xx), 0, 2);
}

// Taking off the first value makes a constant row exactly zero, and removes a large offset.
template <class Real>
auto centred(Values values) {
  const Real first = values[0];
  const Real mean = total_of<Real>(values, -first) / static_cast<Real>(values.size());
  return [=](size_t i) { return (values[i] - first) - mean; };
}

template <class Real>
Real log_ratio_term(Real p, Real x) {
  return p > 0 && x > 0 ? p * std::log(p / x) : 0;
}

template <class Real, class Term>
Real sum_over_shares(Values p, Values x, Real smoothing, const Term& term) {
  const Real p_total = total_of(p, smoothing);
  const Real x_total = total_of(x, smoothing);
  if (p_total == 0 || x_total == 0) return kNoMatch;
  const Real sum = sum_of<Real>(p.size(), [&](size_t i) {
    return term((p[i] + smoothing) / p_total, (x[i] + smoothing) / x_total);
  });
  return std::max<Real>(sum, 0);
}

template <class Real>
Real kullback_leibler(Values p, Values x, Real smoothing) {
  for (size_t i = 0; smoothing == 0 && i < p.size(); ++i) {
    if (x[i] == 0 && p[i] > 0) return total_of<Real>(x, 0) > 0 ? kInfinity : kNoMatch;
  }
  return sum_over_shares(p, x, smoothing, [](Real a, Real b) { return log_ratio_term(a, b); });
}

template <class Real>
Real distance_of_values(Metric metric, Values p, Values x, Real smoothing) {
  const size_t count = p.size();
  switch (metric) {
    case Metric::kCosine:
      return one_minus_cosine<Real>(
          count, [&](size_t i) { return Real{p[i]}; }, [&](size_t i) { return Real{x[i]}; });
    case Metric::kCorrelation:
      return one_minus_cosine<Real>(count, centred<Real>(p), centred<Real>(x));
    case Metric::kInnerProduct:
      return 0 - sum_of<Real>(count, [&](size_t i) { return Real{p[i]} * x[i]; });
    case Metric::kKl:
      return kullback_leibler(p, x, smoothing);
    case Metric::kJensenShannon:
      return std::sqrt(sum_over_shares(p, x, smoothing, [](Real a, Real b) {
        const Real middle = (a + b) / 2;
        return (log_ratio_term(a, middle) + log_ratio_term(b, middle)) / 2;
      }));
    case Metric::kKlSkipZeros:
      return sum_of<Real>(
          count, [&](size_t i) { return log_ratio_term(p[i] + smoothing, x[i] + smoothing); });
    default:
      throw std::logic_error("a metric has no formula");
  }
}

double distance_of_bits(Metric metric, const BitWord* p, const BitWord* x, size_t words) {
  uint32_t differing = 0;
  for (size_t i = 0; i < words; ++i) differing += std::popcount(p[i] ^ x[i]);
  if (metric == Metric::kHamming || differing == 0) return differing;
  uint32_t either = 0;
  for (size_t i = 0; i < words; ++i) either += std::popcount(p[i] | x[i]);
  // One rounding, so that equal fractions tie and 3/10 is within a max_distance of 0.3.
  return static_cast<double>(differing) / either;
}

template <class T>
void subtract(const double* p, const T* x, size_t count, double* __restrict differences) {
  for (size_t i = 0; i < count; ++i) differences[i] = p[i] - x[i];
}

}  // namespace

DistanceComputer::DistanceComputer(const Space& space, const Rows& table, const Rows& queries)
    : space_(space),
      table_(table),
      queries_(queries),
      uses_differences_(space.info().transform == Transform::kIdentity &&
                        space.info().form != Form::kProduct),
      query_values_(table.is_packed ? 0 : table.width),
      row_values_(query_values_.size()) {}

bool DistanceComputer::load(const Rows& rows, size_t row, bool rounds, double* to) const {
  const std::span<double> values(to, rows.width);
  if (rows.is_double) {
    std::copy_n(rows.numbers<double>(row), rows.width, to);
    if (rounds) std::ranges::transform(values, to, round_to_real);
  } else {
    std::copy_n(rows.numbers<float>(row), rows.width, to);
  }
  const std::span<const ColumnFit> columns = space_.columns();
  for (size_t i = 0; i < columns.size(); ++i) {
    to[i] = uses_differences_ ? columns[i].filled(to[i]) : columns[i].scaled(to[i]);
  }
  return uses_differences_ || (!rows.is_double && columns.empty()) ||
         std::ranges::all_of(values, is_moderate);
}

void DistanceComputer::set_query(size_t query) {
  if (std::exchange(query_, query) == query || table_.is_packed) return;
  query_is_moderate_ = load(queries_, query, space_.rounds_queries(), query_values_.data()) &&
                       is_moderate(space_.smoothing());
}

double DistanceComputer::distance_to(size_t row) {
  const Metric metric = space_.metric();
  if (table_.is_packed) {
    return distance_of_bits(metric, queries_.words(query_), table_.words(row),
                            words_for(table_.width));
  }
  if (uses_differences_) return distance_of_differences(row);
  if (load(table_, row, false, row_values_.data()) && query_is_moderate_) {
    return distance_of_values<double>(metric, query_values_, row_values_, space_.smoothing());
  }
  return static_cast<double>(
      distance_of_values<long double>(metric, query_values_, row_values_, space_.smoothing()));
}

double DistanceComputer::distance_of_differences(size_t row) {
  const double* p = query_values_.data();
  Buffer<double>& differences = row_values_;
  const std::span<const ColumnFit> columns = space_.columns();
  size_t present = 0;
  if (!columns.empty()) {
    for (size_t i = 0; i < columns.size(); ++i) {
      const double difference =
          columns[i].difference(p[i], columns[i].filled(table_.number(row, i)));
      present += std::isnan(difference) ? 0 : 1;
      differences[i] = std::isnan(difference) ? 0 : difference;
    }
  } else if (table_.is_double) {
    subtract(p, table_.numbers<double>(row), table_.width, differences.data());
  } else {
    subtract(p, table_.numbers<float>(row), table_.width, differences.data());
  }

  size_t mismatches = 0;
  for (size_t i = 0; i < table_.nominals; ++i) {
    const Code left = queries_.codes_of(query_)[i];
    const Code right = table_.codes_of(row)[i];
    if (space_.cardinalities()[i] == 0) continue;
    if (space_.skips_missing() && (left == kNoCode || right == kNoCode)) continue;
    ++present;
    mismatches += left != right ? 1 : 0;
  }
  const size_t features = space_.skips_missing() ? present : space_.counted_features();
  if (space_.info().is_mixed && features == 0) return kNoMatch;

  switch (space_.metric()) {
    case Metric::kL1:
      return manhattan<double>(differences);
    case Metric::kChebyshev:
      return chebyshev(differences);
    case Metric::kGower:
      return gower(differences, mismatches, features);
    default:
      return euclidean(differences, mismatches);
  }
}

}  // namespace pgp::match
