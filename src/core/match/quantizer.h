// Turns rows into short floats that the tiled and tensor kernels compare, and bounds what is lost.
//
// A row is transformed, moved by a centre, multiplied by a power of two and rounded. The centre and
// the factor come from a sample and affect only speed: a row that does not fit them is an outlier,
// gets the score -Infinity against every query, and so always reaches the exact formula.
// docs/internals/error-bounds.md derives the bounds and their constants.
#pragma once

#include "core/match/tolerance.h"
#include "core/match/transform.h"

namespace pgp::match {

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
