#include "core/match/quantizer.h"

#include <algorithm>

namespace pgp::match {
namespace {

size_t columns_for(Code cardinality, Arithmetic arithmetic) {
  return arithmetic == Arithmetic::kHalfProduct ? size_t{cardinality} + 2 : 1;
}

// Reorders the values. Returns 0 if there are none.
double quantile(std::span<double> values, double share) {
  if (values.empty()) return 0;
  const auto position = values.begin() + static_cast<ptrdiff_t>(share * values.size());
  std::nth_element(values.begin(), position, values.end());
  return *position;
}

}  // namespace

size_t QuantizerPlan::width_of(const Space& space, const Rows& table, Arithmetic arithmetic) {
  size_t width = transform_of(space).width_for(table.width);
  for (const Code cardinality : space.cardinalities())
    width += columns_for(cardinality, arithmetic);
  return width;
}

QuantizerPlan::QuantizerPlan(Call& call, const Space& space, const Rows& table,
                             Arithmetic arithmetic) {
  Quantizer& quantizer = quantizer_;
  quantizer.transform = transform_of(space);
  quantizer.form = space.form();
  quantizer.arithmetic = arithmetic;
  quantizer.numbers = quantizer.width = quantizer.transform.width_for(table.width);
  if (space.metric() == Metric::kGower && !space.skips_missing()) {
    quantizer.features = static_cast<double>(std::max<size_t>(space.counted_features(), 1));
  }
  centre_.assign(quantizer.numbers, 0);
  if (quantizer.form != Form::kMixtureEntropy) fit_to_sample(call, table);

  for (const Code cardinality : space.cardinalities()) {
    nominals_.push_back({cardinality, quantizer.width});
    quantizer.width += columns_for(cardinality, arithmetic);
  }
  if (quantizer.is_half()) quantizer.numbers = quantizer.width;
  quantizer.centre = centre_.data();
  quantizer.nominals = nominals_.data();
}

// The fit takes medians, so that a few outliers in the sample cost the other rows no precision.
void QuantizerPlan::fit_to_sample(Call& call, const Rows& table) {
  const size_t width = centre_.size();
  const size_t samples = std::min(table.count, std::clamp<size_t>(32768 / (width + 1), 3, 63));
  const Shuffle order(table.count);
  Buffer<double> sample(samples * width);
  for (size_t i = 0; i < samples; ++i) {
    call.check();
    quantizer_.transform.apply<OneLane>(
        table, order[i], Side::kRow,
        [&](uint32_t column, double value) { sample[column * samples + i] = value; });
  }

  Buffer<double> finite;
  Buffer<double> extents(samples, 0);
  long double centre_squares = 0;
  for (size_t column = 0; column < width; ++column) {
    const std::span values(sample.data() + column * samples, samples);
    finite.clear();
    for (const double value : values) {
      if (std::isfinite(value)) finite.push_back(value);
    }
    centre_[column] = quantile(finite, 0.5);
    centre_squares += static_cast<long double>(centre_[column]) * centre_[column];
    for (size_t i = 0; i < samples; ++i) {
      const double extent = std::abs(values[i] - centre_[column]);
      if (std::isfinite(extent)) extents[i] = std::max(extents[i], extent);
    }
  }
  quantizer_.centre_length = static_cast<double>(std::sqrt(centre_squares));

  double extent = quantile(extents, 0.9);
  if (extent == 0 && samples > 0) extent = std::ranges::max(extents);
  if (extent == 0) extent = 1;
  // A mismatch must stay in range too; and unit vectors are only so exact.
  if (table.nominals > 0) extent = std::max(extent, 1.0);
  if (quantizer_.transform.transform != Transform::kIdentity) extent = std::max(extent, 0x1p-10);
  // Typical values come to about 8, which leaves half precision a wide margin on both sides.
  quantizer_.scale = std::ldexp(1.0, std::min(3 - std::ilogb(extent), 900));
}

}  // namespace pgp::match
