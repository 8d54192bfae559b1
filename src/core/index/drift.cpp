#include "core/index/drift.h"

namespace pgp::index {
namespace {

// Values that are not finite count as 0.
template <class ValueAt>
double median_of(size_t count, const ValueAt& value_at) {
  Buffer<double> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = std::isfinite(value_at(i)) ? value_at(i) : 0;
  std::nth_element(values.begin(), values.begin() + count / 2, values.end());
  return count > 0 ? values[count / 2] : 0;
}

}  // namespace

SampleExtent::SampleExtent(const CopyShape& shape, std::span<const std::byte> sample)
    : shape_(shape) {
  const match::Rows rows = rows_of(sample);
  for (size_t column = 0; column < rows.width; ++column) {
    centre_.push_back(median_of(rows.count, [&](size_t row) { return rows.number(row, column); }));
  }
  spread_ = median_distance(rows);
}

// Bits are copied as they are, so they count as no columns.
match::Rows SampleExtent::rows_of(std::span<const std::byte> sample) const {
  match::Rows rows{.width = shape_.holds_bits() ? 0 : shape_.width, .is_double = shape_.is_double};
  rows.values = sample.data();
  rows.count = sample.size() / shape_.row_bytes();
  return rows;
}

double SampleExtent::median_distance(const match::Rows& rows) const {
  return std::sqrt(median_of(rows.count, [&](size_t row) {
    double squares = 0;
    for (size_t i = 0; i < rows.width; ++i)
      squares += std::pow(rows.number(row, i) - centre_[i], 2);
    return squares;
  }));
}

// A row's error grows with its distance from the centre. A change of scale matters much less, since
// each row has a scale of its own.
bool SampleExtent::has_drifted_to(std::span<const std::byte> later) const {
  constexpr double kMostOffset = 2;
  constexpr double kMostScale = 1024;
  const double spread = SampleExtent(shape_, later).spread_;
  return spread > 0 && (median_distance(rows_of(later)) > kMostOffset * spread ||
                        spread > kMostScale * spread_ || spread_ > kMostScale * spread);
}

}  // namespace pgp::index
