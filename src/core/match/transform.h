// The transforms of metric.h, in double precision, for the host and the GPU.
#pragma once

#include "core/match/space.h"

namespace pgp::match {

enum class Side : uint8_t { kQuery, kRow };

// The threads that share one row: this one on the host, and a warp on the GPU.
struct OneLane {
  static constexpr uint32_t kCount = 1;
  static uint32_t index() { return 0; }
  static double sum(double value) { return value; }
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

}  // namespace pgp::match
