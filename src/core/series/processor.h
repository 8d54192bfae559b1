// The steps of the series functions that run on the CPU or on the GPU.
#pragma once

#include <optional>

#include "core/exec/processors.h"
#include "core/series/join.h"
#include "core/series/scan.h"

namespace pgp::series {

// One serves one scan or one join. The CPU declines nothing.
class Processor : public ProcessorBase {
 public:
  // Returns how many positions a slice may have. `scan` has to outlive its rounds.
  virtual std::optional<size_t> begin_scan(const Scan& scan) = 0;

  // The round's windows whose sum is within its cutoff, in any order. Any others among them have a
  // larger sum than that.
  virtual Buffer<Hit> scan(const Round& round) = 0;

  // For each row.
  virtual std::optional<Buffer<Nearest>> find_nearest(const Join& join) = 0;
};

}  // namespace pgp::series
