#include "core/index/scalar_quantizer.h"

#include <array>
#include <bit>
#include <cfloat>

#include "core/match/distance.h"
#include "core/match/feature_table.h"

namespace pgp::index {
namespace {

using match::Form;
using match::is_moderate;
using match::Metric;
using match::Transform;
using Values = std::span<double>;

// No sum of squares of such values overflows a float.
constexpr double kLargestValue = 1e15;
// What underflow in a kernel can add to a score.
constexpr double kUnderflow = 1e-12;

// The columns are padded to whole quads, so four chains hide the latency of `combine`.
template <class Term, class Combine = std::plus<>>
double reduce(Values values, const Term& term, const Combine& combine = {}) {
  std::array<double, PanelLayout::kQuad> parts{};
  for (size_t i = 0; i < values.size(); i += parts.size()) {
    for (size_t lane = 0; lane < parts.size(); ++lane) {
      parts[lane] = combine(parts[lane], term(values[i + lane]));
    }
  }
  return combine(combine(parts[0], parts[1]), combine(parts[2], parts[3]));
}

double sum_of(Values values) { return reduce(values, std::identity()); }
double sum_of_squares(Values values) {
  return reduce(values, [](double value) { return value * value; });
}
double sum_of_sizes(Values values) {
  return reduce(values, [](double value) { return std::abs(value); });
}
double largest_size(Values values) {
  return reduce(
      values, [](double value) { return std::abs(value); },
      [](double left, double right) { return left > right ? left : right; });
}
bool are_finite(Values values) {
  return reduce(values, [](double value) { return value * 0; }) == 0;
}

// This rounding is exact below 2^51, and unlike std::nearbyint needs no newer instruction to be
// vectorized.
double nearest_integer(double value) { return (value + 0x1.8p52) - 0x1.8p52; }

float at_least(double value) { return static_cast<float>(value * (1 + 0x1p-22) + FLT_MIN); }

// How far a sum of `columns` terms may be off, as a share of their sizes.
double rounding_of(size_t columns, Precision precision) {
  return static_cast<double>(columns + 32) * (precision == Precision::kSingle ? 0x1p-22 : 0x1p-40);
}

double median_of(Buffer<double>& values) {
  if (values.empty()) return 0;
  std::ranges::nth_element(values, values.begin() + values.size() / 2);
  return values[values.size() / 2];
}

// Rounds the values to 16-bit integers, and returns the length of the rounding error. The integers'
// product with any bytes fits 32 bits.
double set_integers(EncodedQuery& query, Values values) {
  const float step =
      at_least(std::max(largest_size(values) / 32767, sum_of_sizes(values) / 0x1p23));
  query.integers.resize(values.size());
  double squares = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double integer = nearest_integer(values[i] / step);
    query.integers[i] = static_cast<int16_t>(integer);
    squares += integer * integer;
    values[i] -= integer * step;
  }
  query.terms.step = step;
  query.terms.squared_norm = static_cast<float>(squares * step * step);
  return std::sqrt(sum_of_squares(values)) * (1 + 0x1p-20) + std::sqrt(squares) * step * 0x1p-40;
}

RowTerms encode_bits(const CopyShape& shape, const std::byte* row, int32_t* words) {
  int bits = 0;
  for (size_t quad = 0; quad < shape.layout().quads; ++quad) {
    uint32_t word = 0;
    std::memcpy(&word, row + quad * sizeof(word), sizeof(word));
    bits += std::popcount(word);
    words[quad * PanelLayout::kRows] = static_cast<int32_t>(word);
  }
  return {0, static_cast<float>(bits), 0};
}

EncodedQuery query_of_bits(const CopyShape& shape, std::span<const double> pattern) {
  const match::PatternRows packed(shape.metric, pattern, pattern.size());
  EncodedQuery query;
  query.bits.append({static_cast<const uint8_t*>(packed.rows().values),
                     size_t{shape.layout().quads} * PanelLayout::kQuad});
  for (const uint8_t byte : query.bits)
    query.terms.squared_norm += static_cast<float>(std::popcount(byte));
  query.form = match::info_of(shape.metric).form;
  return query;
}

}  // namespace

ScalarQuantizer::ScalarQuantizer(Call& call, const CopyShape& shape,
                                 std::span<const std::byte> sample)
    : shape_(shape), centre_(shape.layout().quads * PanelLayout::kQuad, 0) {
  if (shape.holds_bits()) return;
  const size_t columns = centre_.size();
  Buffer<double> rows;
  Buffer<double> values;
  for (size_t start = 0; start < sample.size(); start += shape.row_bytes()) {
    call.check();
    if (load(&sample[start], values) == Rank::kBounded) rows.append(values);
  }
  // The centre consists of medians, so that a few outliers move nothing.
  for (size_t column = 0; column < columns; ++column) {
    call.check();
    values.clear();
    for (size_t i = column; i < rows.size(); i += columns) values.push_back(rows[i]);
    centre_[column] = median_of(values);
  }
  if (form() == Form::kMixtureEntropy) {
    for (double& value : centre_) {
      kernel_centre_.push_back(static_cast<float>(value));
      value = kernel_centre_.back();
    }
    return;
  }
  values.clear();
  for (size_t start = 0; start < rows.size(); start += columns) {
    const Values row(&rows[start], columns);
    for (size_t i = 0; i < columns; ++i) row[i] -= centre_[i];
    if (const double spread = largest_size(row); spread > 0) values.push_back(spread);
  }
  const double spread = values.empty() ? largest_size(centre_) : median_of(values);
  if (spread > 0) gain_ = std::ldexp(1, -std::clamp(std::ilogb(spread), -1000, 1000));
}

ScalarQuantizer::Rank ScalarQuantizer::load(const std::byte* row, Buffer<double>& values) const {
  values.resize(centre_.size());
  if (shape_.is_double) {
    std::copy_n(reinterpret_cast<const double*>(row), shape_.width, values.begin());
  } else {
    std::copy_n(reinterpret_cast<const float*>(row), shape_.width, values.begin());
  }
  std::fill(values.begin() + shape_.width, values.end(), 0);
  const Rank rank = transform(values);
  if (rank != Rank::kBounded) return rank;
  const Values own = Values(values).first(shape_.width);
  switch (match::info_of(shape_.metric).transform) {
    case Transform::kShares:
      for (double& value : own) value = std::sqrt(value);
      break;
    case Transform::kLogShares: {
      // An empty bin would spoil the row's scale. Counting it as fuller only lowers the bound.
      const double least = 1e-7 / shape_.width;
      for (double& value : own) value = -std::log(std::max(value, least));
      break;
    }
    case Transform::kLogsAndMask:
      for (size_t i = 0; i < own.size(); ++i) {
        values[own.size() + i] = own[i] > 0 ? 1 : 0;
        own[i] = own[i] > 0 ? -std::log(own[i]) : 0;
      }
      break;
    default:
      break;
  }
  return rank;
}

// The part of the metric's transform that rows and patterns share.
ScalarQuantizer::Rank ScalarQuantizer::transform(Values values) const {
  const match::MetricInfo& metric = match::info_of(shape_.metric);
  const Values own = values.first(shape_.width);
  if (!are_finite(values)) return Rank::kFirst;
  if (!shape_.is_double && (metric.metric == Metric::kCosine || metric.form == Form::kProduct)) {
    // pgvector's sums of products may overflow or underflow.
    const double squares = sum_of_squares(values);
    if (squares > 1e36 || (metric.metric == Metric::kCosine && squares > 0 && squares < 1e-30)) {
      return Rank::kFirst;
    }
  }
  if (metric.transform == Transform::kIdentity) return Rank::kBounded;
  // Every finite float is moderate.
  if ((shape_.is_double && !std::ranges::all_of(own, is_moderate)) ||
      !is_moderate(shape_.smoothing))
    return Rank::kFirst;

  double total = 1;
  if (metric.is_divergence) {
    if (std::ranges::min(own) < 0) return Rank::kFirst;
    for (double& value : own) value += shape_.smoothing;
    if (metric.needs_shares()) total = sum_of(values);
    if (total == 0) return Rank::kLast;
  } else {
    if (metric.transform == Transform::kCentredUnitLength) {
      const double first = own[0];
      for (double& value : own) value -= first;
      const double mean = sum_of(values) / shape_.width;
      for (double& value : own) value -= mean;
    }
    // A row of zeros stays as it is, and so gets a bound of 1/2 where its distance is 1.
    total = std::max(std::sqrt(sum_of_squares(values)), DBL_MIN);
  }
  const double inverse = 1 / total;
  for (double& value : own) value *= inverse;
  return Rank::kBounded;
}

RowTerms ScalarQuantizer::encode(const std::byte* row, int32_t* words,
                                 Buffer<double>& scratch) const {
  if (shape_.holds_bits()) return encode_bits(shape_, row, words);
  const Rank rank = load(row, scratch);
  if (rank != Rank::kBounded) return rank == Rank::kFirst ? kFirstRow : kLastRow;
  const Values values(scratch);
  for (size_t i = 0; i < values.size(); ++i) values[i] = (values[i] - centre_[i]) * gain_;
  const double largest = largest_size(values);
  if (largest > kLargestValue) return kFirstRow;

  const float scale = at_least(largest / 127);
  const double inverse = 1.0 / scale;
  int64_t squares = 0;
  // The bytes are made side by side, which vectorizes, and only then spread over the panel.
  std::array<int8_t, 256> bytes;
  for (size_t first = 0; first < values.size(); first += bytes.size()) {
    const size_t count = std::min(bytes.size(), values.size() - first);
    int32_t block_squares = 0;
    for (size_t i = 0; i < count; ++i) {
      const double integer = nearest_integer(values[first + i] * inverse);
      values[first + i] -= integer * scale;
      bytes[i] = static_cast<int8_t>(static_cast<int32_t>(integer));
    }
    for (size_t i = 0; i < count; ++i) block_squares += bytes[i] * bytes[i];
    squares += block_squares;
    for (size_t i = 0; i < count; i += PanelLayout::kQuad) {
      std::memcpy(&words[(first + i) / PanelLayout::kQuad * PanelLayout::kRows], &bytes[i],
                  PanelLayout::kQuad);
    }
  }

  // Centring has rounded each value once, and a kernel rounds scale * q again.
  const double norm = std::sqrt(static_cast<double>(squares)) * scale;
  double error = 0;
  if (form() == Form::kAbsolute) {
    error = sum_of_sizes(values) + 0x1p-22 * norm * std::sqrt(values.size());
  } else if (form() == Form::kLargest) {
    error = largest_size(values) + 0x1p-22 * largest;
  } else {
    error = std::sqrt(sum_of_squares(values)) + 0x1p-22 * norm;
    if (form() == Form::kMixtureEntropy) error *= std::sqrt(0.5);
  }
  return {scale, static_cast<float>(norm), at_least(error)};
}

std::optional<EncodedQuery> ScalarQuantizer::encode_query(std::span<const double> pattern,
                                                          Precision precision) const {
  if (shape_.holds_bits()) return query_of_bits(shape_, pattern);
  const match::MetricInfo& metric = match::info_of(shape_.metric);
  Buffer<double> values(centre_.size(), 0);
  for (size_t i = 0; i < pattern.size(); ++i) {
    values[i] = shape_.is_double ? pattern[i] : match::round_to_real(pattern[i]);
  }
  if (transform(values) != Rank::kBounded) return std::nullopt;

  EncodedQuery query;
  query.form = form();
  const double rounding = rounding_of(values.size(), precision);
  query.can_be_negative = metric.can_be_negative;
  query.relative = rounding;
  if (form() == Form::kProduct) {
    if (!set_product(query, values, rounding)) return std::nullopt;
  } else if (metric.transform == Transform::kIdentity) {
    // The squares of tiny differences underflow.
    if (precision == Precision::kSingle) query.absolute = std::sqrt(values.size()) * 0x1p-62;
    if (!set_difference(query, values)) return std::nullopt;
  } else if (form() == Form::kSquares) {
    query.is_half_square = true;
    query.absolute = 2 * rounding;
    if (largest_size(values) == 0 || !set_difference(query, values)) return std::nullopt;
  } else {
    for (const double share : values) query.numbers.push_back(static_cast<float>(share));
    query.terms.shrink =
        static_cast<float>(1 - rounding_of(values.size() + 96, Precision::kSingle));
    // The exact formula's sum is off by `rounding`, before its root is taken.
    query.origin = -(0x1p-20 + std::sqrt(rounding));
  }
  return query;
}

// The distance is origin - v * x, for a row x and a vector v that is made of the pattern.
bool ScalarQuantizer::set_product(EncodedQuery& query, Values values, double rounding) const {
  long double sizes = 0;
  if (shape_.metric != Metric::kInnerProduct) {
    for (size_t i = 0; i < shape_.width; ++i) {
      const double share = values[i];
      const double entropy = share > 0 ? share * std::log(share) : 0;
      sizes += share + std::abs(entropy);
      values[i] = -share;
      if (shape_.metric == Metric::kKl) {
        query.origin += entropy;
      } else {
        values[shape_.width + i] = -entropy;
      }
    }
  }
  long double squares = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const long double value = values[i];
    squares += value * value;
    query.origin -= value * centre_[i];
    sizes += std::abs(value * centre_[i]);
  }
  if (squares == 0) return false;
  const long double length = std::sqrt(squares);
  for (double& value : values) value = static_cast<double>(value / length);
  const double missed = set_integers(query, values);
  query.terms.per_error = at_least(1 + rounding + 0x1p-20);
  query.terms.per_norm = at_least(missed + rounding + 0x1p-20);
  query.factor = length / gain_;
  const long double underflow = shape_.is_double ? DBL_MIN : FLT_MIN;
  query.origin -= rounding * sizes + query.factor * kUnderflow + underflow * values.size();
  return true;
}

bool ScalarQuantizer::set_difference(EncodedQuery& query, Values values) const {
  for (size_t i = 0; i < values.size(); ++i) values[i] = (values[i] - centre_[i]) * gain_;
  if (largest_size(values) > kLargestValue) return false;
  double missed = 0;
  if (form() == Form::kSquares) {
    query.terms.shrink = 1 - 0x1p-19F;
    missed = set_integers(query, values);
  } else {
    for (const double value : values) query.numbers.push_back(static_cast<float>(value));
    const bool is_sum = form() == Form::kAbsolute;
    query.terms.shrink =
        static_cast<float>(1 - rounding_of(is_sum ? values.size() : 0, Precision::kSingle));
    missed = 0x1p-23 * (is_sum ? sum_of_sizes(values) : largest_size(values));
  }
  query.factor = 1.0L / gain_;
  query.origin = -(missed + kUnderflow) * query.factor;
  return true;
}

}  // namespace pgp::index
