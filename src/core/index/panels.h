// The filter columns and the compact rows of an index's copy, as the kernels of both devices read
// them.
#pragma once

#include <algorithm>
#include <span>

#include "core/base/basics.h"
#include "core/memory/buffer.h"

namespace pgp::index {

// Conditions on an index's filter columns, in the form that kernels apply.

// A filter column's value. Different values may share a key, so PostgreSQL checks each row again.
using Key = int64_t;
// The key of NULL, which no range holds.
inline constexpr Key kNullKey = INT64_MIN;
inline constexpr uint32_t kMostKeys = 64;

// Both ends belong to the range.
struct KeyRange {
  Key low;
  Key high;
};

// The key in `column` must lie in one of `count` ranges, which ascend and do not overlap.
struct Condition {
  uint32_t column;
  uint32_t first_range;
  uint32_t count;

  PGP_HOST_DEVICE bool holds(const KeyRange* all_ranges, Key key) const {
    const KeyRange* ranges = all_ranges + first_range;
    uint32_t begin = 0;
    for (uint32_t end = count; begin < end;) {
      const uint32_t middle = (begin + end) / 2;
      if (ranges[middle].high < key) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
    return begin < count && ranges[begin].low <= key;
  }
};

// A row passes if all conditions hold.
struct Filter {
  // `wanted` may be in any order, overlap, and hold empty ranges. check() is called at every step,
  // and may throw.
  template <class Check = void (*)()>
  void add(
      uint32_t column, std::span<KeyRange> wanted, Check check = [] {}) {
    std::ranges::sort(wanted, [&](const KeyRange& left, const KeyRange& right) {
      check();
      return left.low < right.low;
    });
    const auto first = static_cast<uint32_t>(ranges.size());
    for (const KeyRange& range : wanted) {
      check();
      if (range.low > range.high) continue;
      if (ranges.size() > first && range.low <= ranges.back().high) {
        ranges.back().high = std::max(ranges.back().high, range.high);
      } else {
        ranges.push_back(range);
      }
    }
    conditions.push_back({column, first, static_cast<uint32_t>(ranges.size()) - first});
  }

  // A filter of at most about `most_ranges` that passes the same rows, and more if it has had to
  // join neighbouring ranges.
  Filter coarsened(size_t most_ranges) const {
    const size_t joined = std::max<size_t>(1, ceil_div(ranges.size(), most_ranges));
    Filter coarse;
    for (const Condition& condition : conditions) {
      const auto own = std::span(ranges).subspan(condition.first_range, condition.count);
      // A short list beside a long one stays exact.
      const size_t step = own.size() > most_ranges / kMostKeys ? joined : 1;
      coarse.conditions.push_back({condition.column, static_cast<uint32_t>(coarse.ranges.size()),
                                   static_cast<uint32_t>(ceil_div(own.size(), step))});
      for (size_t i = 0; i < own.size(); i += step) {
        coarse.ranges.push_back({own[i].low, own[std::min(i + step, own.size()) - 1].high});
      }
    }
    return coarse;
  }

  bool passes(const Key* keys) const {
    return std::ranges::all_of(conditions, [&](const Condition& condition) {
      return condition.holds(ranges.data(), keys[condition.column]);
    });
  }

  bool suits(uint32_t keys) const {
    return std::ranges::all_of(conditions, [&](const Condition& condition) {
      return condition.column < keys &&
             size_t{condition.first_range} + condition.count <= ranges.size();
    });
  }

  Filter copy() const {
    return {Buffer<Condition>(std::span(conditions)), Buffer<KeyRange>(std::span(ranges))};
  }

  Buffer<Condition> conditions;
  Buffer<KeyRange> ranges;
};

// How the compact rows of an index's copy lie in memory, on the host and on the GPU alike.

// A row's position in the copy.
using Slot = uint32_t;

// A row x is stored as scale * q, where q is a vector of signed bytes. A row of bits is stored as
// it is, with the number of its set bits as its norm.
struct RowTerms {
  float scale;
  float norm;   // of scale * q
  float error;  // at least the distance between the two, as the metric's form measures it
};

// A score falls by the row's error. These errors therefore put a row before all others, after all
// others, and nowhere.
inline constexpr RowTerms kFirstRow{0, 0, __builtin_inff()};
inline constexpr RowTerms kLastRow{0, 0, -1e30F};
inline constexpr RowTerms kFreeSlot{0, 0, __builtin_nanf("")};

// A panel holds 32 rows side by side, so that each lane of a vector or a warp has one: their
// scales, norms and errors, each of their keys, and then their bytes, four columns at a time.
struct PanelLayout {
  static constexpr uint32_t kRows = 32;
  static constexpr uint32_t kQuad = 4;

  uint32_t keys = 0;
  uint32_t quads = 0;

  PGP_HOST_DEVICE size_t bytes() const { return words_at() + size_t{quads} * kRows * kQuad; }

  PGP_HOST_DEVICE static const float* scales(const std::byte* panel) {
    return reinterpret_cast<const float*>(panel);
  }
  PGP_HOST_DEVICE static const float* norms(const std::byte* panel) {
    return scales(panel) + kRows;
  }
  PGP_HOST_DEVICE static const float* errors(const std::byte* panel) {
    return norms(panel) + kRows;
  }
  static RowTerms terms_of(const std::byte* panel, size_t row) {
    return {scales(panel)[row], norms(panel)[row], errors(panel)[row]};
  }
  static void set_terms(std::byte* panel, size_t row, const RowTerms& terms) {
    auto* first = reinterpret_cast<float*>(panel) + row;
    first[0] = terms.scale;
    first[kRows] = terms.norm;
    first[size_t{2} * kRows] = terms.error;
  }
  PGP_HOST_DEVICE static const Key* keys_of(const std::byte* panel, uint32_t column) {
    return reinterpret_cast<const Key*>(panel + kRows * sizeof(RowTerms)) + column * kRows;
  }
  // Quad i of row r is word i * kRows + r, with its first column in the lowest byte.
  PGP_HOST_DEVICE const int32_t* words(const std::byte* panel) const {
    return reinterpret_cast<const int32_t*>(panel + words_at());
  }

  PGP_HOST_DEVICE size_t words_at() const {
    return kRows * (sizeof(RowTerms) + keys * sizeof(Key));
  }
};

}  // namespace pgp::index
