// Passes over arrays that may be too long to run without a check for a cancel.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "core/exec/call.h"
#include "core/memory/buffer.h"

namespace pgp {

// Calls body(chunk) for the consecutive chunks of `values`, on the current thread. A short array is
// one chunk, and costs no check.
template <class T, class Body>
void for_each_chunk(Call& call, std::span<T> values, const Body& body) {
  constexpr size_t kChunk = size_t{1} << 18;
  for (; values.size() > kChunk; values = values.subspan(kChunk)) {
    body(values.first(kChunk));
    call.check();
  }
  body(values);
}

template <class T>
void append_in_chunks(Call& call, Buffer<T>& to, std::span<const T> values) {
  for_each_chunk(call, values, [&](std::span<const T> chunk) { to.append(chunk); });
}

// The parts end to end. Each part is freed as soon as it has been copied.
template <class T>
Buffer<T> join_buffers(Call& call, Vector<Buffer<T>>& parts) {
  Buffer<T> all;
  for (Buffer<T>& part : parts) {
    call.check();
    if (all.empty()) std::swap(all, part);
    append_in_chunks<T>(call, all, part);
    part = {};
  }
  return all;
}

// `count` copies of `value`.
template <class T>
Buffer<T> filled_buffer(Call& call, size_t count, T value) {
  Buffer<T> values(count);
  for_each_chunk(call, std::span<T>(values),
                 [&](std::span<T> chunk) { std::fill(chunk.begin(), chunk.end(), value); });
  return values;
}

// The numbers 0, 1, 2 and so on.
template <class T>
Buffer<T> iota_buffer(Call& call, size_t count) {
  Buffer<T> values(count);
  for_each_chunk(call, std::span<T>(values), [&](std::span<T> chunk) {
    std::iota(chunk.begin(), chunk.end(), static_cast<T>(chunk.data() - values.data()));
  });
  return values;
}

}  // namespace pgp
