// What the scan kernels compute: bounds on the distance of one stored row from one query, straight
// from the row's values and in their precision.
//
// This file is included like terms-inl.h, and needs the same functions, for doubles too. A Pair
// reads the query and the row, a vector V at a time:
//   pair.sums<N>(added, step)  calls step(p, ln p, x + added, sums) and totals the N sums; it may
//                              pad all three values with zeros
//   pair.largest(added, term)  is the largest term(p, x + added), or 0
//   pair.first()               is the row's first value

template <class T>
struct ScanBounds {
  using Constants = typename match::ScanQuery<T>::Constants;
  using Bounds = match::Bounds<T>;

  static constexpr T kSmallest = std::numeric_limits<T>::min();
  static constexpr T kLargest = std::numeric_limits<T>::max();
  static constexpr T kInfinite = std::numeric_limits<T>::infinity();

  template <match::Metric kMetric, class Pair>
  static PGP_KERNEL_INLINE Bounds of(const Pair& pair, const Constants& constants) {
    using enum match::Metric;
    if constexpr (kMetric == kL2) return l2(pair, constants);
    if constexpr (kMetric == kL1) return l1(pair, constants);
    if constexpr (kMetric == kChebyshev) return chebyshev(pair, constants);
    if constexpr (kMetric == kCosine) return cosine(pair, constants);
    if constexpr (kMetric == kCorrelation) return correlation(pair, constants);
    if constexpr (kMetric == kInnerProduct) return inner_product(pair, constants);
    if constexpr (kMetric == kKl) return kl(pair, constants);
    if constexpr (kMetric == kJensenShannon) return jensen_shannon(pair, constants);
    if constexpr (kMetric == kKlSkipZeros) return kl_skip_zeros(pair, constants);
  }

 private:
  static PGP_KERNEL_INLINE Bounds unknown() { return {-kInfinite, kInfinite}; }

  static PGP_KERNEL_INLINE Bounds around(T value, T error) {
    return std::abs(value) + error <= kLargest ? Bounds{value - error, value + error} : unknown();
  }

  // The bounds of a row whose total is 0, tiny or infinite.
  static PGP_KERNEL_INLINE Bounds without_shares(T total, const Constants& constants) {
    return total == 0 && constants.error > 0 ? Bounds{kInfinite, kInfinite} : unknown();
  }

  // The bounds of a row whose squares sum to 0, next to nothing or infinity.
  template <class Pair>
  static PGP_KERNEL_INLINE Bounds without_direction(const Pair& pair, T added) {
    const T largest = pair.largest(added, [](auto, auto x) { return magnitude(x); });
    return largest == 0 ? Bounds{1, 1} : unknown();
  }

  template <class Pair>
  static PGP_KERNEL_INLINE Bounds l2(const Pair& pair, const Constants& constants) {
    const auto [squares] = pair.template sums<1>(
        0, [](auto p, auto, auto x, auto* sum) { sum[0] = multiply_add(p - x, p - x, sum[0]); });
    const T distance = std::sqrt(squares);
    return around(distance, constants.error * distance + std::sqrt(constants.underflow));
  }

  template <class Pair>
  static PGP_KERNEL_INLINE Bounds l1(const Pair& pair, const Constants& constants) {
    const auto [distance] = pair.template sums<1>(
        0, [](auto p, auto, auto x, auto* sum) { sum[0] = sum[0] + magnitude(p - x); });
    return around(distance, constants.error * distance + constants.underflow);
  }

  template <class Pair>
  static PGP_KERNEL_INLINE Bounds chebyshev(const Pair& pair, const Constants& constants) {
    const T distance = pair.largest(0, [](auto p, auto x) { return magnitude(p - x); });
    return around(distance, constants.error * distance + constants.underflow);
  }

  // The query has length 1, or is all zeros.
  template <class Pair>
  static PGP_KERNEL_INLINE Bounds cosine(const Pair& pair, const Constants& constants) {
    const auto [product, squares] = pair.template sums<2>(0, [](auto p, auto, auto x, auto* sum) {
      sum[0] = multiply_add(p, x, sum[0]);
      sum[1] = multiply_add(x, x, sum[1]);
    });
    if (!(squares >= kSmallest && squares <= kLargest)) return without_direction(pair, 0);
    return around(1 - product / std::sqrt(squares), 2 * constants.error);
  }

  // The query is centred too. The row is read relative to its first value, so that its variance
  // loses little to cancellation, and the bounds widen by what it does lose.
  template <class Pair>
  static PGP_KERNEL_INLINE Bounds correlation(const Pair& pair, const Constants& constants) {
    const auto [product, total, squares] =
        pair.template sums<3>(-pair.first(), [](auto p, auto, auto x, auto* sum) {
          sum[0] = multiply_add(p, x, sum[0]);
          sum[1] = sum[1] + x;
          sum[2] = multiply_add(x, x, sum[2]);
        });
    if (!(squares >= kSmallest && squares <= kLargest)) {
      return without_direction(pair, -pair.first());
    }
    const T centred = squares - total * (total / static_cast<T>(pair.width()));
    if (!(centred > 8 * constants.error * squares)) return unknown();
    return around(1 - product / std::sqrt(centred), 4 * constants.error * (squares / centred));
  }

  template <class Pair>
  static PGP_KERNEL_INLINE Bounds inner_product(const Pair& pair, const Constants& constants) {
    const auto [product, sizes] = pair.template sums<2>(0, [](auto p, auto, auto x, auto* sum) {
      sum[0] = sum[0] + p * x;
      sum[1] = sum[1] + magnitude(p * x);
    });
    return around(-product, constants.error * sizes + constants.underflow);
  }

  // The query consists of shares. A huge number stands for ln 0, where the true distance is
  // infinite.
  template <class Pair>
  static PGP_KERNEL_INLINE Bounds kl(const Pair& pair, const Constants& constants) {
    const auto [weighted, total] =
        pair.template sums<2>(constants.smoothing, [](auto p, auto, auto x, auto* sum) {
          const auto log_x = if_above(x, splat(x, 0), logarithm(x), splat(x, -1e30));
          sum[0] = multiply_add(p, log_x, sum[0]);
          sum[1] = sum[1] + x;
        });
    if (!(total >= kSmallest && total <= kLargest)) return without_shares(total, constants);
    const T log_total = logarithm(total);
    // No ln x exceeds ln(total), which bounds the sizes of the terms.
    const T sizes = 3 * std::abs(log_total) + std::abs(weighted) + constants.log_width + 4;
    return around(constants.negative_entropy - weighted + log_total, constants.error * sizes);
  }

  template <class Pair>
  static PGP_KERNEL_INLINE Bounds jensen_shannon(const Pair& pair, const Constants& constants) {
    const auto [total] = pair.template sums<1>(
        constants.smoothing, [](auto, auto, auto x, auto* sum) { sum[0] = sum[0] + x; });
    if (!(total >= kSmallest && total <= 1 / kSmallest)) return without_shares(total, constants);
    const T factor = 1 / total;
    const auto [entropies] =
        pair.template sums<1>(constants.smoothing, [factor](auto p, auto, auto x, auto* sum) {
          const auto share = x * splat(x, factor);
          const auto floor = splat(x, kSmallest);
          sum[0] = sum[0] + (share * logarithm(larger(share, floor)) -
                             (p + share) * logarithm(larger(p + share, floor)));
        });
    const Bounds square =
        around((entropies + constants.negative_entropy) / 2 + static_cast<T>(M_LN2),
               constants.error * (3 * constants.log_width + 6));
    return {square.lower > 0 ? std::sqrt(square.lower) : 0, std::sqrt(square.upper)};
  }

  template <class Pair>
  static PGP_KERNEL_INLINE Bounds kl_skip_zeros(const Pair& pair, const Constants& constants) {
    const auto [distance, sizes, total] =
        pair.template sums<3>(constants.smoothing, [](auto p, auto log_p, auto x, auto* sum) {
          const auto zero = splat(x, 0);
          const auto log_x = if_above(x, zero, logarithm(x), zero);
          const auto weight = if_above(x, zero, p, zero);
          sum[0] = multiply_add(weight, log_p - log_x, sum[0]);
          sum[1] = multiply_add(weight, magnitude(log_p) + magnitude(log_x) + splat(x, 1), sum[1]);
          sum[2] = sum[2] + x;
        });
    // Smoothing may have overflowed.
    return total <= kLargest ? around(distance, constants.error * sizes + constants.underflow)
                             : unknown();
  }
};
