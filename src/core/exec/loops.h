// Passes over arrays that may be too long to run without a check for a cancel.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "core/exec/call.h"
#include "core/memory/buffer.h"
#include "core/memory/page_toucher.h"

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

// Calls fill(part) for the parts of fresh memory. The kernel takes longer to clear its pages than
// most fills do, so each huge page goes to a thread. A short array costs no check.
template <class T, class Fill>
void fill_on_threads(Call& call, std::span<T> values, const Fill& fill) {
  constexpr size_t kGrain = std::max<size_t>(kHugePage / sizeof(T), 1);
  if (values.size() <= kGrain) return fill(values);
  call.parallel_ranges(values.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
    fill(values.subspan(begin, end - begin));
  });
}

// `count` copies of `value`.
template <class T>
Buffer<T> filled_buffer(Call& call, size_t count, T value) {
  Buffer<T> values(count);
  fill_on_threads(call, std::span<T>(values),
                  [&](std::span<T> part) { std::fill(part.begin(), part.end(), value); });
  return values;
}

// Consecutive numbers.
template <class T>
Buffer<T> iota_buffer(Call& call, size_t count, size_t first = 0) {
  Buffer<T> values(count);
  fill_on_threads(call, std::span<T>(values), [&](std::span<T> part) {
    std::iota(part.begin(), part.end(), static_cast<T>(first + (part.data() - values.data())));
  });
  return values;
}

}  // namespace pgp
