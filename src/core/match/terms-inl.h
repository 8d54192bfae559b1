// The forms of metric.h: what a tiled kernel does with one feature of one pair.
//
// Each processor includes this file inside its own namespace, once for each instruction set. There
// the processor has defined PGP_KERNEL_INLINE and these functions, for a V that is a float or a
// vector of floats:
//   splat(like, number)  multiply_add(a, b, c)  magnitude(a)  larger(a, b)  logarithm(a)
//   if_above(a, b, then, otherwise), which takes `otherwise` where a or b is NaN
//   if_unequal(a, b, then, otherwise)  if_number(a, then, otherwise), which tests for NaN

template <match::Form kForm, class V>
struct PairSum {
  static constexpr bool kCounts = kForm >= match::Form::kSquaresOfPresent;

  V sum;
  V present;  // the features that both sides have, if kCounts

  PGP_KERNEL_INLINE void add_number(V query, V row) {
    using enum match::Form;
    if constexpr (kForm == kSquares) {
      sum = multiply_add(query - row, query - row, sum);
    } else if constexpr (kForm == kAbsolute) {
      sum = sum + magnitude(query - row);
    } else if constexpr (kForm == kLargest) {
      sum = larger(sum, magnitude(query - row));
    } else if constexpr (kForm == kProduct) {
      sum = multiply_add(query, row, sum);
    } else if constexpr (kForm == kMixtureEntropy) {
      sum = sum - (query + row) * logarithm(query + row);
    } else {
      const V gap = magnitude(query - row);
      const V more = kForm == kSquaresOfPresent ? multiply_add(gap, gap, sum) : sum + gap;
      sum = if_number(gap, more, sum);
      count_if_present(gap);
    }
  }

  PGP_KERNEL_INLINE void add_nominal(V query, V row, V mismatch) {
    if constexpr (kCounts) {
      const V gap = magnitude(query - row);
      sum = if_above(gap, splat(gap, 0), sum + mismatch, sum);
      count_if_present(gap);
    } else {
      sum = if_unequal(query, row, sum + mismatch, sum);
    }
  }

  // NaN, which passes no comparison, if the pair has no feature in common.
  PGP_KERNEL_INLINE V score(V bias) const {
    if constexpr (kCounts) {
      const V total = kForm == match::Form::kMeanOfPresent ? sum / present : sum;
      return if_above(present, splat(sum, 0), total + bias, splat(sum, NAN));
    } else {
      return sum + bias;
    }
  }

  PGP_KERNEL_INLINE void count_if_present(V gap) {
    present = if_number(gap, present + splat(gap, 1), present);
  }
};
