// Passes over arrays that may be too long to run without a check for a cancel.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "core/exec/call.h"
#include "core/memory/buffer.h"

namespace pgp {

// Calls body(piece) for the consecutive pieces of `values`, on the current thread. A short array is
// one piece, and costs no check.
template <class T, class Body>
void for_each_piece(Call& call, std::span<T> values, const Body& body) {
  constexpr size_t kPiece = size_t{1} << 18;
  for (; values.size() > kPiece; values = values.subspan(kPiece)) {
    body(values.first(kPiece));
    call.check();
  }
  body(values);
}

template <class T>
void append_in_pieces(Call& call, Buffer<T>& to, std::span<const T> values) {
  for_each_piece(call, values, [&](std::span<const T> piece) { to.append(piece); });
}

// `count` copies of `value`.
template <class T>
Buffer<T> filled_buffer(Call& call, size_t count, T value) {
  Buffer<T> values(count);
  for_each_piece(call, std::span<T>(values),
                 [&](std::span<T> piece) { std::fill(piece.begin(), piece.end(), value); });
  return values;
}

// The numbers 0, 1, 2 and so on.
template <class T>
Buffer<T> iota_buffer(Call& call, size_t count) {
  Buffer<T> values(count);
  for_each_piece(call, std::span<T>(values), [&](std::span<T> piece) {
    std::iota(piece.begin(), piece.end(), static_cast<T>(piece.data() - values.data()));
  });
  return values;
}

}  // namespace pgp
