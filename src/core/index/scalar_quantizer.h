// Quantizes an index's rows to 8 bits a number, and encodes patterns for the kernels that score
// those rows. docs/internals/index-bounds.md derives the bounds.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "core/exec/call.h"
#include "core/index/panels.h"
#include "core/match/metric.h"
#include "core/match/rows.h"
#include "core/memory/buffer.h"

namespace pgp::index {

// What scores-inl.h needs of a query beside its columns.
struct QueryTerms {
  float step = 0;          // of its integers
  float squared_norm = 0;  // of step * integers, or of its bits
  float shrink = 1;        // allows for the rounding of a sum
  float per_error = 1;
  float per_norm = 0;
};

// A pattern as the index's kernels see it, and what their scores say of distances.
struct EncodedQuery {
  // No row has a lower score, but for those without a bound.
  static constexpr float kLowestScore = -1e37F;

  // No row with this score or a higher one is nearer than the result. That is -Infinity for a row
  // without a bound.
  double least_distance(float score) const {
    if (score <= kLowestScore) return -HUGE_VAL;
    // Bits often tie, and an exact bound lets a scan return a row before it has read its equals.
    if (form == match::Form::kDifferingBits) return std::floor(score);
    if (form == match::Form::kShareOfDifferingBits && score == 1) return 1;
    long double least = origin + factor * (score - std::abs(score) * 0x1p-20L);
    if (!can_be_negative) least = std::max(least, 0.0L);
    if (is_half_square) least *= least / 2;
    least -= relative * std::abs(least) + absolute;
    return std::nextafter(static_cast<double>(can_be_negative ? least : std::max(least, 0.0L)),
                          can_be_negative ? -HUGE_VAL : 0);
  }

  match::Form form = match::Form::kSquares;
  // The columns are in one of these three, by the form, padded with zeros to whole quads.
  Buffer<int16_t> integers;
  Buffer<float> numbers;
  Buffer<uint8_t> bits;
  QueryTerms terms;

  long double origin = 0;
  long double factor = 1;
  long double relative = 0;
  long double absolute = 0;
  bool is_half_square = false;
  bool can_be_negative = false;
};

// What one copy of an index serves.
struct CopyShape {
  bool holds_bits() const { return match::info_of(metric).takes_bits(); }
  size_t row_bytes() const {
    return match::Rows{.width = width, .is_double = is_double, .is_packed = holds_bits()}
        .value_bytes();
  }
  // Each column takes a byte of the copy.
  uint32_t columns() const {
    if (holds_bits()) return ceil_div(width, 8);
    return match::info_of(metric).transform == match::Transform::kLogsAndMask ? 2 * width : width;
  }
  PanelLayout layout() const {
    return {keys, static_cast<uint32_t>(ceil_div(columns(), PanelLayout::kQuad))};
  }

  match::Metric metric = match::Metric::kL2;
  double smoothing = 0;
  uint32_t width = 0;
  bool is_double = false;
  uint32_t keys = 0;
};

// Who computes the distances that are bounded.
enum class Precision : uint8_t {
  kDouble,  // match::DistanceComputer
  kSingle,  // pgvector
};

class ScalarQuantizer {
 public:
  // `sample` holds some rows end to end. The sample decides only how tight the bounds are.
  ScalarQuantizer(Call& call, const CopyShape& shape, std::span<const std::byte> sample);

  const CopyShape& shape() const { return shape_; }
  match::Form form() const { return match::info_of(shape_.metric).form; }
  // The centre for Form::kMixtureEntropy, padded to whole quads.
  std::span<const float> kernel_centre() const { return kernel_centre_; }

  // Writes the row's quads to every PanelLayout::kRows-th word. `scratch` is the thread's own.
  RowTerms encode(const std::byte* row, int32_t* words, Buffer<double>& scratch) const;

  // Returns nothing for a pattern of which scores would say nothing, such as zeros under `cosine`.
  std::optional<EncodedQuery> encode_query(std::span<const double> pattern,
                                           Precision precision) const;

 private:
  enum class Rank { kBounded, kFirst, kLast };

  // Leaves the row's columns in `values`, padded to whole quads.
  Rank load(const std::byte* row, Buffer<double>& values) const;
  Rank transform(std::span<double> values) const;
  bool set_product(EncodedQuery& encoded, std::span<double> values, double rounding) const;
  bool set_difference(EncodedQuery& encoded, std::span<double> values) const;

  CopyShape shape_;
  Buffer<double> centre_;
  Buffer<float> kernel_centre_;
  double gain_ = 1;  // a power of two, which brings a typical centred row's largest value near 1
};

}  // namespace pgp::index
