// The fields of a plain struct, so that no list of them has to be kept beside it.
#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

namespace pgp::engine {

inline constexpr size_t kMostFields = 12;

struct AnyField {
  template <class T>
  operator T() const&;  // NOLINT(google-explicit-constructor)
};

template <size_t>
using AnyFieldAt = AnyField;

template <class T, size_t... kPlaces>
constexpr bool takes_initializers(std::index_sequence<kPlaces...> /*places*/) {
  return requires { T{AnyFieldAt<kPlaces>{}...}; };
}

// The most values that T{...} accepts.
template <class T, size_t kCount = kMostFields>
constexpr size_t field_count() {
  if constexpr (kCount == 0 || takes_initializers<T>(std::make_index_sequence<kCount>())) {
    return kCount;
  } else {
    return field_count<T, kCount - 1>();
  }
}

#define PGP_TIE_FIELDS(count, ...)   \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = value;     \
    return std::tie(__VA_ARGS__);    \
  }

// References to the fields of an aggregate that has no base class and no C array.
template <class T>
auto fields_of(T& value) {
  constexpr size_t kCount = field_count<std::remove_const_t<T>>();
  if constexpr (kCount == 0) return std::tie();
  PGP_TIE_FIELDS(1, a)
  PGP_TIE_FIELDS(2, a, b)
  PGP_TIE_FIELDS(3, a, b, c)
  PGP_TIE_FIELDS(4, a, b, c, d)
  PGP_TIE_FIELDS(5, a, b, c, d, e)
  PGP_TIE_FIELDS(6, a, b, c, d, e, f)
  PGP_TIE_FIELDS(7, a, b, c, d, e, f, g)
  PGP_TIE_FIELDS(8, a, b, c, d, e, f, g, h)
  PGP_TIE_FIELDS(9, a, b, c, d, e, f, g, h, i)
  PGP_TIE_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  PGP_TIE_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  PGP_TIE_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
}

#undef PGP_TIE_FIELDS

}  // namespace pgp::engine
