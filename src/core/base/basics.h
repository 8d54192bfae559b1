// Small definitions that every layer uses, device code included.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define PGP_HOST_DEVICE __host__ __device__
#else
#define PGP_HOST_DEVICE
#endif

namespace pgp {

// An item, event, label or other value, as its position among the distinct values in sort order.
using Code = uint32_t;
inline constexpr Code kNoCode = UINT32_MAX;

inline constexpr size_t kKiB = size_t{1} << 10;
inline constexpr size_t kMiB = size_t{1} << 20;
inline constexpr size_t kGiB = size_t{1} << 30;

PGP_HOST_DEVICE constexpr size_t ceil_div(size_t value, size_t divisor) {
  return (value + divisor - 1) / divisor;
}

PGP_HOST_DEVICE constexpr size_t round_up(size_t value, size_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

// A base for classes whose address is held elsewhere, or that own something unique.
class Immovable {
 public:
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;

 protected:
  ~Immovable() = default;
};

}  // namespace pgp
