// The arguments that itemset and episode mining share.
#pragma once

#include <cstdint>
#include <optional>

namespace pgp {

struct Thresholds {
  std::optional<double> min_support;
  std::optional<uint64_t> min_count;

  bool given() const { return min_support || min_count; }
  // The least count that is frequent among `n` baskets, rows or sequences. At least 1.
  uint64_t least_count(uint64_t n) const;
};

// Which of the frequent patterns a call returns.
struct Selection {
  uint32_t min_size = 1;
  uint32_t max_size = UINT32_MAX;
  std::optional<uint64_t> top_k;
};

}  // namespace pgp
