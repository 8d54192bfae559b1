// The arithmetic of the series kernels. Both processors do just these operations in the same order,
// and so get the same bits. No product here may feed a sum except through multiply_add, since nvcc
// would fuse the two.
//
// Each processor includes this file inside its own namespace, once for each instruction set. There
// the processor has defined PGP_KERNEL_INLINE and these functions, for a V that is a double or a
// vector of them:
//   splat(like, number)  multiply_add(a, b, c)  subtract_product(c, a, b)  smaller(a, b)
//   larger(a, b)

template <class V>
PGP_KERNEL_INLINE V scaled(V value, const Frame<V>& frame) {
  return multiply_add(value - frame.origin, frame.factor, frame.shift);
}

template <class V>
PGP_KERNEL_INLINE V add_square(V sum, V difference) {
  return multiply_add(difference, difference, sum);
}

// How far a value lies outside the pattern's envelope, and so from any value that it can be warped
// to. The sum of the squares is Keogh's lower bound.
template <class V>
PGP_KERNEL_INLINE V beyond_envelope(V value, const PatternPoint& point) {
  return value - smaller(larger(value, splat(value, point.low)), splat(value, point.high));
}

// The least sum along a warping path that ends in a cell, from those of its three predecessors. The
// squares of any further channels are added to the result.
template <class V>
PGP_KERNEL_INLINE V extend_path(V diagonal, V left, V right, V difference) {
  return add_square(smaller(smaller(diagonal, left), right), difference);
}

// A pair's covariance, from that of the pair before it on their diagonal.
template <class V, size_t kCount>
PGP_KERNEL_INLINE V advance(V covariance, const std::array<V, kCount>& row,
                            const std::array<V, kCount>& column) {
  return multiply_add(row[kChange], column[kSwing],
                      multiply_add(column[kChange], row[kSwing], covariance));
}

// A pair's score grows with its distance, and is a little below 0 for equal windows.
template <Scale kScale, class V>
PGP_KERNEL_INLINE V score_of(V covariance, const Terms<kScale, V>& row,
                             const Terms<kScale, V>& column) {
  if constexpr (kScale == Scale::kZscore) {
    return subtract_product(splat(covariance, 1 - kTieMargin), covariance * column[kWeight],
                            row[kWeight]);
  } else {
    const V gap = (row[kOrigin] - column[kOrigin]) + (row[kMean] - column[kMean]);
    return add_square(row[kWeight] + column[kWeight] - covariance, gap);
  }
}

// With several channels a score begins as the sum of the two windows' bases, and takes in one
// channel after the other. Under zscore a base has a half for each channel that is not constant,
// and a constant one has the weight 0.
template <Scale kScale, class V>
PGP_KERNEL_INLINE V add_score(V score, V covariance, const Terms<kScale, V>& row,
                              const Terms<kScale, V>& column) {
  if constexpr (kScale == Scale::kZscore) {
    return subtract_product(score, covariance * column[kWeight], row[kWeight]);
  } else {
    return score + score_of<kScale>(covariance, row, column);
  }
}
