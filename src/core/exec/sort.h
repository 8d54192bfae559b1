// Sorting that uses the call's threads and can be cancelled.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string_view>

#include "core/base/bisect.h"
#include "core/exec/call.h"
#include "core/exec/fresh_memory.h"
#include "core/memory/buffer.h"

namespace pgp {
namespace sort_detail {

// How many of the first `count` elements of the stable merge of `left` and `right` are from `left`.
template <class T, class Less>
size_t merge_split(std::span<T> left, std::span<T> right, size_t count, const Less& less) {
  return bisect(count - std::min(count, right.size()), std::min(count, left.size()),
                [&](size_t taken) { return less(right[count - taken - 1], left[taken]); });
}

}  // namespace sort_detail

// parallel_sort() makes a million comparisons between its checks for a cancel. So a comparison of
// keys that may be long calls this first, with the length of the shorter one.
inline void check_if_long(Call& call, size_t key_length) {
  if (key_length > 64) call.check();
}

inline int compare_bytes(Call& call, std::string_view left, std::string_view right) {
  check_if_long(call, std::min(left.size(), right.size()));
  return left.compare(right);
}

// An unstable sort, which takes scratch memory of the size of `values`.
template <class T, class Less = std::less<>>
void parallel_sort(Call& call, std::span<T> values, const Less& less = {}) {
  const size_t count = values.size();
  const size_t chunk = std::clamp<size_t>(ceil_div(count, call.threads()), 4096, 65536);
  call.parallel_ranges(count, chunk, [&](size_t begin, size_t end, unsigned) {
    std::sort(values.begin() + begin, values.begin() + end, less);
  });
  if (count <= chunk) return;

  Buffer<T> scratch(count);
  std::span<T> from = values;
  std::span<T> to = scratch;
  for (size_t run = chunk; run < count; run *= 2) {
    call.parallel_ranges(count, chunk, [&](size_t begin, size_t end, unsigned) {
      const size_t start = begin / (2 * run) * (2 * run);
      const auto left = from.subspan(start, std::min(run, count - start));
      const size_t middle = start + left.size();
      const auto right = from.subspan(middle, std::min(run, count - middle));
      const size_t first = sort_detail::merge_split(left, right, begin - start, less);
      const size_t last = sort_detail::merge_split(left, right, end - start, less);
      std::merge(left.begin() + first, left.begin() + last, right.begin() + (begin - start - first),
                 right.begin() + (end - start - last), to.begin() + begin, less);
    });
    std::swap(from, to);
  }
  if (from.data() == values.data()) return;
  call.parallel_ranges(count, chunk, [&](size_t begin, size_t end, unsigned) {
    std::copy(from.begin() + begin, from.begin() + end, values.begin() + begin);
  });
}

// Sorts values that are nearly always few, and then not worth a task.
template <class T, class Less = std::less<>>
void sort_any(Call& call, std::span<T> values, const Less& less = {}) {
  if (values.size() > 4096) return parallel_sort(call, values, less);
  std::sort(values.begin(), values.end(), less);
}

// std::nth_element, with checks for a cancel.
template <class T, class Less = std::less<>>
void select_nth(Call& call, std::span<T> values, size_t n, const Less& less = {}) {
  if (values.size() <= size_t{1} << 18) {
    return std::nth_element(values.begin(), values.begin() + n, values.end(), less);
  }
  unsigned comparisons = 0;
  std::nth_element(values.begin(), values.begin() + n, values.end(), [&](const T& a, const T& b) {
    if (++comparisons % 65536 == 0) call.check();
    return less(a, b);
  });
}

// A stable sort by key(value), an unsigned integer of at most `key_bits` bits, in linear time.
template <class T, class Key>
void radix_sort(Call& call, Buffer<T>& values, unsigned key_bits, const Key& key) {
  const size_t count = values.size();
  if (count < 2 || key_bits == 0) return;
  const unsigned digit_bits = ceil_div(key_bits, ceil_div(key_bits, 11));
  const size_t digits = size_t{1} << digit_bits;
  const size_t chunk = std::clamp<size_t>(ceil_div(count, call.threads()), 32768, 1 << 20);
  const size_t chunks = ceil_div(count, chunk);
  Buffer<T> scratch(count);
  touch_on_threads(call, std::span(scratch));
  Buffer<size_t> positions;
  for (unsigned shift = 0; shift < key_bits; shift += digit_bits) {
    const auto for_each_value = [&](auto visit) {
      call.parallel_ranges(count, chunk, [&](size_t begin, size_t end, unsigned) {
        size_t* own = &positions[begin / chunk * digits];
        for (const T& value : std::span(values.data() + begin, end - begin)) {
          visit(value, own[(key(value) >> shift) & (digits - 1)]);
        }
      });
    };
    positions.assign(chunks * digits, 0);
    for_each_value([](const T&, size_t& tally) { ++tally; });
    size_t total = 0;
    for (size_t digit = 0; digit < digits; ++digit) {
      for (size_t i = 0; i < chunks; ++i)
        total += std::exchange(positions[i * digits + digit], total);
    }
    for_each_value(
        [out = scratch.data()](const T& value, size_t& position) { out[position++] = value; });
    std::swap(values, scratch);
  }
}

}  // namespace pgp
