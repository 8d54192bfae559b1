#include "match/oracle.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pgp::match::test {
namespace {

using Real = long double;
using Reals = std::vector<Real>;

Real total(const Reals& values) { return std::accumulate(values.begin(), values.end(), 0.0L); }

Real dot(const Reals& p, const Reals& x) {
  return std::inner_product(p.begin(), p.end(), x.begin(), 0.0L);
}

Real cosine_distance(const Reals& p, const Reals& x) {
  if (dot(p, p) == 0 || dot(x, x) == 0) return 1;
  return 1 - dot(p, x) / std::sqrt(dot(p, p)) / std::sqrt(dot(x, x));
}

Reals centred(Reals values) {
  const bool is_constant = std::ranges::min(values) == std::ranges::max(values);
  const Real mean = total(values) / values.size();
  for (Real& value : values) value = is_constant ? 0 : value - mean;
  return values;
}

Reals shares(Reals values) {
  const Real sum = total(values);
  for (Real& value : values) value /= sum;
  return values;
}

Real divergence(const Reals& p, const Reals& x, bool skips_zeros) {
  Real sum = 0;
  for (size_t i = 0; i < p.size(); ++i) {
    if (p[i] > 0 && (x[i] > 0 || !skips_zeros)) sum += p[i] * std::log(p[i] / x[i]);
  }
  return sum;
}

Real jensen_shannon(const Reals& p, const Reals& x) {
  Reals middle(p.size());
  for (size_t i = 0; i < p.size(); ++i) middle[i] = (p[i] + x[i]) / 2;
  return std::sqrt(std::max(0.0L, divergence(p, middle, false) + divergence(x, middle, false)) / 2);
}

Real plain_distance(Metric metric, const Reals& p, const Reals& x) {
  Reals gaps(p.size());
  for (size_t i = 0; i < p.size(); ++i) gaps[i] = std::abs(p[i] - x[i]);
  if (std::isnan(total(gaps))) return NAN;
  const bool has_shares = total(p) > 0 && total(x) > 0;
  switch (metric) {
    case Metric::kL1:
      return total(gaps);
    case Metric::kChebyshev:
      return std::ranges::max(gaps);
    case Metric::kCosine:
      return cosine_distance(p, x);
    case Metric::kCorrelation:
      return cosine_distance(centred(p), centred(x));
    case Metric::kInnerProduct:
      return -dot(p, x);
    case Metric::kKl:
      return has_shares ? divergence(shares(p), shares(x), false) : NAN;
    case Metric::kJensenShannon:
      return has_shares ? jensen_shannon(shares(p), shares(x)) : NAN;
    case Metric::kKlSkipZeros:
      return divergence(p, x, true);
    default:
      return std::sqrt(dot(gaps, gaps));
  }
}

}  // namespace

Oracle::Oracle(const MetricOptions& options, const Examples& table) : options_(options) {
  for (size_t i = 0; i < table[0].numbers.size(); ++i) {
    Reals values;
    for (const Example& row : table) {
      if (!std::isnan(row.numbers[i])) values.push_back(row.numbers[i]);
    }
    Column& column = columns_.emplace_back();
    if (values.empty()) continue;
    column.is_empty = false;
    column.mean = total(values) / values.size();
    column.range = std::ranges::max(values) - std::ranges::min(values);
    if (options.scale == Scale::kNone) continue;
    const Reals gaps = centred(values);
    const bool is_zscore = options.scale == Scale::kZscore;
    column.shift = is_zscore ? column.mean : std::ranges::min(values);
    if (column.range == 0) continue;
    column.spread = is_zscore ? std::sqrt(dot(gaps, gaps) / values.size()) : column.range;
  }
  for (size_t i = 0; i < table[0].codes.size(); ++i) {
    nominal_is_empty_.push_back(
        std::ranges::all_of(table, [&](const Example& row) { return row.codes[i] == kNoCode; }));
  }
}

Real Oracle::mixed_distance(const Example& query, const Example& row) const {
  const bool skips = options_.missing == Missing::kSkip;
  const bool is_gower = options_.metric == Metric::kGower;
  Reals terms;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = columns_[i];
    const Real p = query.numbers[i];
    const Real x = row.numbers[i];
    if (column.is_empty || (skips && std::isnan(p + x))) continue;
    const Real gap =
        std::abs((std::isnan(p) ? column.mean : p) - (std::isnan(x) ? column.mean : x));
    terms.push_back(is_gower ? (column.range > 0 ? gap / column.range : 0) : gap / column.spread);
  }
  for (size_t i = 0; i < row.codes.size(); ++i) {
    const bool is_missing = query.codes[i] == kNoCode || row.codes[i] == kNoCode;
    if (nominal_is_empty_[i] || (skips && is_missing)) continue;
    terms.push_back(query.codes[i] == row.codes[i] ? 0 : 1);
  }
  if (terms.empty()) return NAN;
  return is_gower ? total(terms) / terms.size() : std::sqrt(dot(terms, terms));
}

double Oracle::distance(const Example& query, const Example& row) const {
  if (info_of(options_.metric).is_mixed) return static_cast<double>(mixed_distance(query, row));
  const auto scaled = [&](const Example& example) {
    Reals values;
    for (size_t i = 0; i < columns_.size(); ++i) {
      values.push_back((example.numbers[i] - columns_[i].shift) / columns_[i].spread +
                       options_.smoothing);
    }
    return values;
  };
  return static_cast<double>(plain_distance(options_.metric, scaled(query), scaled(row)));
}

}  // namespace pgp::match::test
