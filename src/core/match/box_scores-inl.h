// The scores of a BoxTree's rows and boxes. No row in a box scores lower than the box.
//
// Each processor includes this file inside its own namespace, after terms-inl.h. load(first) gives
// the values from `first` on that the caller's lanes stand for.

template <match::Form kForm, class V, class Load>
PGP_KERNEL_INLINE V score_rows(const match::Boxes& boxes, size_t position, const float* query,
                               V zero, const Load& load) {
  PairSum<kForm, V> sum{zero, zero};
  for (uint32_t column = 0; column < boxes.width; ++column) {
    sum.add_number(splat(zero, query[column]), load(boxes.column(column) + position));
  }
  return sum.sum;
}

template <match::Form kForm, class V, class Load>
PGP_KERNEL_INLINE V score_boxes(const match::Boxes& boxes, uint32_t node, const float* query,
                                V zero, const Load& load) {
  PairSum<kForm, V> sum{zero, zero};
  for (uint32_t column = 0; column < boxes.width; ++column) {
    const float* lows = boxes.lows(node, column);
    const V value = splat(zero, query[column]);
    const V gap = larger(load(lows) - value, value - load(lows + match::Boxes::kLanes));
    sum.add_number(larger(gap, zero), zero);
  }
  return sum.sum;
}
