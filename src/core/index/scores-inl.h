// A quantized row's score for a query. The score is a lower bound; see
// docs/internals/index-bounds.md.
//
// Each processor includes this file inside its own namespace, with the functions that
// core/match/terms-inl.h lists, and square_root(a).

// Adds a column under a form of numbers that is not is_integer_form(). `row` is the row's byte
// times its scale.
template <match::Form kForm, class V>
PGP_KERNEL_INLINE V add_column(V sum, V query, V centre, V row) {
  if constexpr (kForm == match::Form::kAbsolute) {
    return sum + magnitude(query - row);
  } else if constexpr (kForm == match::Form::kLargest) {
    return larger(sum, magnitude(query - row));
  } else {
    // With m = (p + x) / 2 and t = (p - x) / (p + x), the Jensen-Shannon term is m times the sum of
    // t^2n / (2n (2n - 1)). Powers 10 to 32 count as the 32nd here, and later ones are left out.
    const V share = (centre + row) * (centre + row);
    const V total = query + share;
    const V t = (query - share) / (total + splat(sum, 1e-30));
    const V t2 = t * t;
    const V t8 = (t2 * t2) * (t2 * t2);
    V series = multiply_add(t8 * t8 * t8, splat(sum, 0.043 / 2), splat(sum, 1.0 / 112));
    series = multiply_add(series, t2, splat(sum, 1.0 / 60));
    series = multiply_add(series, t2, splat(sum, 1.0 / 24));
    series = multiply_add(series, t2, splat(sum, 1.0 / 4));
    return multiply_add(total * t2, series, sum);
  }
}

template <match::Form kForm, class V>
PGP_KERNEL_INLINE V score_of(V sum, const QueryTerms& query, V scale, V norm, V error) {
  const V shrink = splat(sum, query.shrink);
  const V product = splat(sum, query.step) * scale * sum;
  if constexpr (kForm == match::Form::kSquares) {
    const V squares = multiply_add(norm, norm, splat(sum, query.squared_norm)) * shrink;
    return square_root(larger(squares - (product + product), splat(sum, 0))) - error;
  } else if constexpr (kForm == match::Form::kProduct) {
    const V margin = multiply_add(error, splat(sum, query.per_error), product);
    return splat(sum, 0) - multiply_add(norm, splat(sum, query.per_norm), margin);
  } else if constexpr (match::takes_bits(kForm)) {
    // `sum` counts the bits that both have.
    const V either = norm + splat(sum, query.squared_norm) - sum;
    if constexpr (kForm == match::Form::kDifferingBits) {
      return either - sum - error;
    } else {
      return (either - sum) / larger(either, splat(sum, 1)) - error;
    }
  } else if constexpr (kForm == match::Form::kMixtureEntropy) {
    return square_root(sum * shrink) - error;
  } else {
    return sum * shrink - error;
  }
}
