// A scan on the GPU: where its windows lie, and the launches of one round.
#pragma once

#include <optional>

#include "cuda/runtime/gpu_copy.h"
#include "cuda/series/kernels.h"

namespace pgp::gpu::series {

class Scanner {
 public:
  // False if one window would keep a kernel too long, or the memory is too small for one tile.
  static bool can_take(Call& call, const Scan& scan);

  Scanner(Call& call, const Scan& scan);

  size_t slice_positions() const { return slice_positions_; }
  Buffer<Hit> scan(const Round& round);

 private:
  struct ValuesCopy;
  struct ZscoresCopy;

  void bring_slice(size_t begin, size_t end);

  Call& call_;
  const Scan& scan_;
  size_t slice_positions_;
  DeviceBuffer<PatternPoint> pattern_;  // in both its orders
  std::optional<size_t> slice_begin_;
  std::shared_ptr<ValuesCopy> values_;
  std::shared_ptr<ZscoresCopy> zscores_;
  DeviceBuffer<Hit> hits_;
  DeviceBuffer<uint32_t> count_;
};

}  // namespace pgp::gpu::series
