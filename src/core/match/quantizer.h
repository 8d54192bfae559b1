// Turns rows into short floats that the tiled and tensor kernels compare, and bounds what is lost.
//
// A row is transformed, moved by a centre, multiplied by a power of two and rounded. The centre and
// the factor come from a sample and affect only speed: a row that does not fit them is an outlier,
// gets the score -Infinity against every query, and so always reaches the exact formula.
// docs/internals/error-bounds.md derives the bounds and their constants.
#pragma once

#include "core/match/problem.h"
#include "core/match/rows.h"

namespace pgp::match {

// The transforms of metric.h, in double precision, for the host and the GPU.

enum class Side : uint8_t { kQuery, kRow };

// The threads that share one row: this one on the host, and a warp on the GPU.
struct OneLane {
  static constexpr uint32_t kCount = 1;
  PGP_HOST_DEVICE static uint32_t index() { return 0; }
  PGP_HOST_DEVICE static double sum(double value) { return value; }
};

struct Transformed {
  enum class Kind : uint8_t {
    kRegular,
    kZero,     // the row has no direction, or no shares
    kExtreme,  // double precision lacks the range
  };
  Kind kind = Kind::kRegular;
  double negative_entropy = 0;  // of the shares
};

// A RowTransform's pointer is to the memory of the device that uses it.
struct RowTransform {
  Transform transform = Transform::kIdentity;
  bool rounds_queries = false;
  double smoothing = 0;
  const ColumnFit* columns = nullptr;

  PGP_HOST_DEVICE uint32_t width_for(uint32_t numbers) const {
    return transform == Transform::kLogsAndMask ? 2 * numbers : numbers;
  }

  // Calls visit(column, value) once for each of the width_for() columns, on one of the lanes. The
  // logarithm of a share of 0 is infinite, and a missing value stays NaN.
  template <class Lanes, class Visit>
  PGP_HOST_DEVICE Transformed apply(const Rows& rows, size_t row, Side side,
                                    const Visit& visit) const {
    const bool rounds = side == Side::kQuery && rounds_queries && rows.is_double;
    const auto read = [&](uint32_t column) {
      const double stored = rows.number(row, column);
      const double value = rounds ? round_to_real(stored) : stored;
      return columns != nullptr ? columns[column].scaled(value) : value + smoothing;
    };
    switch (transform) {
      case Transform::kIdentity:
        for (uint32_t i = Lanes::index(); i < rows.width; i += Lanes::kCount) visit(i, read(i));
        return {};
      case Transform::kUnitLength:
      case Transform::kCentredUnitLength:
        return to_unit_length<Lanes>(rows.width, read, visit);
      case Transform::kShares:
      case Transform::kLogShares:
        return to_shares<Lanes>(rows.width, side, read, visit);
      case Transform::kLogsAndMask:
        break;
    }
    for (uint32_t i = Lanes::index(); i < rows.width; i += Lanes::kCount) {
      const double value = read(i);
      const double logarithm = value > 0 ? log(value) : 0;
      visit(i, side == Side::kQuery ? value : -logarithm);
      visit(rows.width + i, side == Side::kQuery ? value * logarithm : (value > 0 ? 1.0 : 0.0));
    }
    return {};
  }

 private:
  template <class Lanes, class Term>
  PGP_HOST_DEVICE static double sum_of(uint32_t width, const Term& term) {
    double sum = 0;
    for (uint32_t i = Lanes::index(); i < width; i += Lanes::kCount) sum += term(i);
    return Lanes::sum(sum);
  }

  PGP_HOST_DEVICE static Transformed::Kind kind_of(double size) {
    if (size == 0) return Transformed::Kind::kZero;
    return size > 1e-100 && size < 1e100 ? Transformed::Kind::kRegular
                                         : Transformed::Kind::kExtreme;
  }

  template <class Lanes, class Read, class Visit>
  PGP_HOST_DEVICE Transformed to_unit_length(uint32_t width, const Read& read,
                                             const Visit& visit) const {
    const bool centres = transform == Transform::kCentredUnitLength;
    const double first = centres ? read(0) : 0;
    const double mean =
        centres ? sum_of<Lanes>(width, [&](uint32_t i) { return read(i) - first; }) / width : 0;
    const auto value = [&](uint32_t i) { return (read(i) - first) - mean; };
    double size = sqrt(sum_of<Lanes>(width, [&](uint32_t i) { return value(i) * value(i); }));
    // Squares that underflow must not pass for zeros.
    if (size == 0) size = sum_of<Lanes>(width, [&](uint32_t i) { return fabs(value(i)); });
    const Transformed::Kind kind = kind_of(size);
    const double factor = 1 / size;
    for (uint32_t i = Lanes::index(); i < width; i += Lanes::kCount) {
      visit(i, kind == Transformed::Kind::kRegular ? value(i) * factor : 0.0);
    }
    return {kind};
  }

  template <class Lanes, class Read, class Visit>
  PGP_HOST_DEVICE Transformed to_shares(uint32_t width, Side side, const Read& read,
                                        const Visit& visit) const {
    const double total = sum_of<Lanes>(width, read);
    const Transformed::Kind kind = kind_of(total);
    const bool takes_logs = transform == Transform::kLogShares && side == Side::kRow;
    const double log_total = log(total);
    const double negative_entropy = sum_of<Lanes>(width, [&](uint32_t i) {
      const double value = kind == Transformed::Kind::kRegular ? read(i) : 0;
      if (!(value > 0)) {
        visit(i, takes_logs ? kInfinity : 0.0);
        return 0.0;
      }
      const double log_share = log(value) - log_total;
      visit(i, takes_logs ? -log_share : value / total);
      return takes_logs ? 0.0 : value / total * log_share;
    });
    return {kind, negative_entropy};
  }
};

inline RowTransform transform_of(const Space& space) {
  return {space.info().transform, space.rounds_queries(), space.smoothing(),
          space.columns().empty() ? nullptr : space.columns().data()};
}

// How a kernel's scores for one query relate to its exact distances.

// A pair at exact distance d has the ideal score S = ideal(d), and the kernel's score s keeps
//   s + offset <= S + error(S).
// Correctness rests on that inequality alone. Where s is far below S, a search only takes longer.
// `max_norm` is the length of the longest quantized row.
struct Tolerance {
  double origin = 0;
  double gain = 1;
  double offset = 0;
  double relative = 0;
  double root = 0;
  double absolute = 0;
  double per_norm = 0;
  bool is_squared = false;
  bool is_usable = true;  // if not, the scores say nothing

  PGP_HOST_DEVICE double ideal(double distance) const {
    const double linear = (distance - origin) * gain;
    return is_squared ? linear * fabs(linear) : linear;
  }

  PGP_HOST_DEVICE double error(double score, double max_norm) const {
    const double size = fmin(fmax(score, 0.0), DBL_MAX);
    return relative * size + root * sqrt(size) + absolute + per_norm * max_norm;
  }

  // The highest score that a pair within `distance` can have.
  PGP_HOST_DEVICE float highest_score(double distance, double max_norm) const {
    if (!is_usable) return HUGE_VALF;
    const double score = ideal(distance);
    return round_up_to_float(score + error(score, max_norm) - offset);
  }

  // Every pair that scores above `cutoff` is farther than the result.
  PGP_HOST_DEVICE double least_distance(float cutoff, double max_norm) const {
    const double score = cutoff + offset;
    const double least = score - error(score, max_norm);
    const double linear = is_squared ? copysign(sqrt(fabs(least)), least) : least;
    return fmin(linear / gain + origin, DBL_MAX);
  }

  // A cutoff high enough that a pair with this score is expected within its least_distance().
  PGP_HOST_DEVICE float cutoff_covering(float score, double max_norm) const {
    double margin = 0;
    for (int i = 0; i < 3; ++i) margin = 2 * error(score + offset + margin, max_norm);
    return round_up_to_float(score + margin);
  }

  PGP_HOST_DEVICE static float round_up_to_float(double value) {
    if (value < -FLT_MAX) return -FLT_MAX;
    const double raised = value + fabs(value) * FLT_EPSILON + FLT_MIN;
    return raised < FLT_MAX ? static_cast<float>(raised) : HUGE_VALF;
  }
};

enum class Arithmetic : uint8_t {
  kDirect,         // single precision, in the metric's own form
  kSingleProduct,  // single precision, with squares expanded to |u|^2 + |v|^2 - 2 u.v
  kHalfProduct,    // the same from half-precision inputs, with nominal features one-hot
};

// A nominal feature's values are 0 to cardinality - 1, then "unknown", then "missing".
struct NominalFit {
  Code cardinality = 0;
  uint32_t first_column = 0;
};

struct QuantizedRow {
  float bias = 0;  // added to each of the row's scores
  float max_norm = 0;
};

// A Quantizer's pointers are to the memory of the device that uses it. store(column, value) rounds
// a value, writes it and returns what it wrote; under kHalfProduct the columns that it is not
// called for must be zero.
struct Quantizer {
  RowTransform transform;
  Form form = Form::kSquares;  // the metric's; the kernel's is kernel_form()
  Arithmetic arithmetic = Arithmetic::kDirect;
  uint32_t numbers = 0;  // the columns that the form applies to
  uint32_t width = 0;    // those, and the columns of nominal codes after them
  double scale = 1;
  double centre_length = 0;
  double features = 1;  // what a sum is divided by to give the distance
  const double* centre = nullptr;
  const NominalFit* nominals = nullptr;

  PGP_HOST_DEVICE bool is_half() const { return arithmetic == Arithmetic::kHalfProduct; }
  PGP_HOST_DEVICE bool is_expanded() const {
    return form == Form::kSquares && arithmetic != Arithmetic::kDirect;
  }
  PGP_HOST_DEVICE bool skips_missing() const { return form >= Form::kSquaresOfPresent; }
  PGP_HOST_DEVICE bool sums_squares() const {
    return form == Form::kSquares || form == Form::kSquaresOfPresent;
  }
  Form kernel_form() const { return is_expanded() ? Form::kProduct : form; }
  // What two different codes add to a score.
  float mismatch() const { return static_cast<float>(sums_squares() ? scale * scale : scale); }

  template <class Lanes, class Store>
  PGP_HOST_DEVICE QuantizedRow quantize_row(const Rows& rows, size_t row,
                                            const Store& store) const {
    Written written;
    const Transformed transformed =
        transform.apply<Lanes>(rows, row, Side::kRow, [&](uint32_t column, double value) {
          if (transform.transform == Transform::kLogShares && value == kInfinity) {
            // The logarithm of an empty bin meets either a share of 0, or one that makes the true
            // distance infinite.
            store(column, largest_value());
          } else {
            write(column, (value - centre[column]) * scale, store, written);
          }
        });
    write_nominals<Lanes>(rows, row, 1, store, written);
    const double squares = Lanes::sum(written.squares);
    if (Lanes::sum(written.misfits) > 0 || transformed.kind == Transformed::Kind::kExtreme) {
      return {-HUGE_VALF, 0};
    }
    double bias = is_expanded() ? squares : transformed.negative_entropy;
    // A row with no direction is at right angles to everything; one with no shares is no match.
    if (transformed.kind == Transformed::Kind::kZero)
      bias += sums_squares() ? scale * scale : kInfinity;
    return {static_cast<float>(bias), Tolerance::round_up_to_float(sqrt(squares))};
  }

  template <class Lanes, class Store>
  PGP_HOST_DEVICE Tolerance quantize_query(const Rows& rows, size_t row, const Store& store) const {
    if (form == Form::kProduct) return quantize_product_query<Lanes>(rows, row, store);
    const double factor = is_expanded() ? -2 : 1;
    Written written;
    const Transformed transformed =
        transform.apply<Lanes>(rows, row, Side::kQuery, [&](uint32_t column, double value) {
          write(column, (value - centre[column]) * scale * factor, store, written);
        });
    write_nominals<Lanes>(rows, row, factor, store, written);
    const double squares = Lanes::sum(written.squares) / (factor * factor);
    Tolerance tolerance = form == Form::kMixtureEntropy
                              ? entropy_tolerance(transformed.negative_entropy)
                              : norm_tolerance(squares);
    tolerance.is_usable =
        Lanes::sum(written.misfits) == 0 && transformed.kind == Transformed::Kind::kRegular;
    return tolerance;
  }

 private:
  struct Written {
    double squares = 0;
    double misfits = 0;
  };

  static constexpr double kQueryLength = 1024;  // under kProduct
  // This error covers all rounding in double precision, here and in the exact formula, over 2^17
  // terms.
  static constexpr double kDoubleError = 0x1p-33;
  static constexpr double kUnderflow = 0x1p-100;

  // No sum of 2^17 products of such values overflows a float.
  PGP_HOST_DEVICE double largest_value() const { return is_half() ? 60000 : 0x1p50; }
  // Rounding moves a vector x by at most rounding() * |x| + rounding_floor().
  PGP_HOST_DEVICE double rounding() const { return 1.01 * (is_half() ? 0x1p-11 : 0x1p-24); }
  PGP_HOST_DEVICE double rounding_floor() const {
    return sqrt(static_cast<double>(width)) * (is_half() ? 0x1p-25 : kUnderflow);
  }
  // A kernel's sum is off by at most this, times the sum of its terms' sizes. Tensor cores align
  // the terms of a step to the largest and truncate, which costs less than 2^-22 for each.
  PGP_HOST_DEVICE double summing() const {
    return 1.02 * (width + 16) * (is_half() ? 0x1p-22 : 0x1p-24);
  }

  template <class Store>
  PGP_HOST_DEVICE void write(uint32_t column, double value, const Store& store,
                             Written& written) const {
    if (fabs(value) <= largest_value()) {
      // The kernel takes the logarithm of a sum of two shares.
      const double rounded = store(column, form == Form::kMixtureEntropy ? value + 1e-30 : value);
      written.squares += rounded * rounded;
    } else if (skips_missing() && value != value) {
      store(column, value);
    } else {
      store(column, 0.0);
      written.misfits = 1;
    }
  }

  // Two codes that round to the same float only lower a score, which is safe.
  template <class Lanes, class Store>
  PGP_HOST_DEVICE void write_nominals(const Rows& rows, size_t row, double factor,
                                      const Store& store, Written& written) const {
    for (uint32_t i = Lanes::index(); i < rows.nominals; i += Lanes::kCount) {
      const NominalFit fit = nominals[i];
      const Code code = fit.cardinality == 0 ? kNoCode : rows.codes_of(row)[i];
      const Code value = code == kNoCode ? fit.cardinality + 1 : code;
      if (is_half()) {
        write(fit.first_column + value, factor * scale * M_SQRT1_2, store, written);
      } else {
        store(fit.first_column, code == kNoCode && skips_missing() ? nan("") : value);
      }
    }
  }

  // For a query u and a row v, |v| <= |u| + |u - v|, so rounding both changes their distance by at
  // most rounding() * |u - v| + slip, and nothing needs to be known of the row.
  PGP_HOST_DEVICE Tolerance norm_tolerance(double squares) const {
    const bool has_directions = transform.transform != Transform::kIdentity;
    const double length = sqrt(squares);
    const double rescaling = transform.columns != nullptr ? 0x1p-50 * centre_length * scale : 0;
    const double slip = 2.02 * (rounding() * length + rounding_floor() + rescaling);
    Tolerance tolerance;
    if (!sums_squares()) {
      tolerance.gain = scale * features;
      tolerance.relative = 1.01 * (rounding() + summing());
      tolerance.absolute = 1.01 * slip * sqrt(static_cast<double>(width)) + kUnderflow;
      return tolerance;
    }
    // Unit vectors are sqrt(2 * (1 - cos)) apart.
    tolerance.is_squared = !has_directions;
    tolerance.gain = has_directions ? 2 * scale * scale : scale;
    tolerance.relative = 2.1 * (rounding() + summing());
    tolerance.root = 2.2 * slip;
    tolerance.absolute = 1.1 * slip * slip + kUnderflow;
    if (has_directions) tolerance.absolute += 16 * kDoubleError * scale * scale;
    if (is_expanded()) {
      // The terms' sizes sum to at most (|u| + |v|)^2 <= 8 |u|^2 + 2 |u - v|^2.
      tolerance.offset = squares;
      tolerance.absolute += 8 * summing() * squares;
    }
    return tolerance;
  }

  // 2 JS^2 = sum(p ln p) + sum(x ln x) - sum((p + x) ln(p + x)) + 2 ln 2. No entropy exceeds
  // ln(width), and a kernel's logarithm is good to 2^-21 of its size or of 1.
  PGP_HOST_DEVICE Tolerance entropy_tolerance(double negative_entropy) const {
    Tolerance tolerance;
    tolerance.is_squared = true;
    tolerance.gain = M_SQRT2;
    tolerance.offset = negative_entropy + 2 * M_LN2;
    tolerance.absolute = (summing() + 0x1p-20) * (3 * log(static_cast<double>(width)) + 6);
    return tolerance;
  }

  // The distance is u.v plus a constant, and its error is bounded by Cauchy and Schwarz.
  template <class Lanes, class Store>
  PGP_HOST_DEVICE Tolerance quantize_product_query(const Rows& rows, size_t row,
                                                   const Store& store) const {
    const double sign = transform.transform == Transform::kIdentity ? -1 : 1;
    double squares = 0;
    double at_centre = 0;
    const Transformed transformed =
        transform.apply<Lanes>(rows, row, Side::kQuery, [&](uint32_t column, double value) {
          squares += value * value;
          at_centre += sign * value * centre[column];
        });
    const double length = sqrt(Lanes::sum(squares));
    Written written;
    transform.apply<Lanes>(rows, row, Side::kQuery, [&](uint32_t column, double value) {
      write(column, sign * value * (kQueryLength / length), store, written);
    });

    Tolerance tolerance;
    tolerance.origin = Lanes::sum(at_centre) + transformed.negative_entropy;
    tolerance.gain = kQueryLength / length * scale;
    tolerance.per_norm = 1.01 * (kQueryLength * (2 * rounding() + summing()) + rounding_floor());
    const double logarithms = transform.transform == Transform::kLogShares ? 32 : 0;
    tolerance.absolute = 1.01 * kQueryLength * rounding_floor() + kUnderflow +
                         kDoubleError * tolerance.gain * (length * centre_length + logarithms);
    tolerance.is_usable = transformed.kind == Transformed::Kind::kRegular && length > 1e-80 &&
                          length < 1e80 && scale > 1e-80 && scale < 1e80 && centre_length < 1e80;
    return tolerance;
  }
};

// A Quantizer's `store` for single precision. It leaves out the columns from `columns` on.
struct FloatStore {
  float* first;
  size_t stride = 1;
  uint32_t columns = UINT32_MAX;

  PGP_HOST_DEVICE double operator()(uint32_t column, double value) const {
    const auto rounded = static_cast<float>(value);
    if (column < columns) first[column * stride] = rounded;
    return rounded;
  }
};

// Fits a quantizer to a sample of the table, and owns what the quantizer points to on the host.
class QuantizerPlan : Immovable {
 public:
  QuantizerPlan(Call& call, const Space& space, const Rows& table, Arithmetic arithmetic);

  const Quantizer& quantizer() const { return quantizer_; }
  std::span<const double> centre() const { return centre_; }
  std::span<const NominalFit> nominals() const { return nominals_; }

  // What Quantizer::width would be.
  static size_t width_of(const Space& space, const Rows& table, Arithmetic arithmetic);

 private:
  void fit_to_sample(Call& call, const Rows& table);

  Quantizer quantizer_;
  Buffer<double> centre_;
  Buffer<NominalFit> nominals_;
};

}  // namespace pgp::match
