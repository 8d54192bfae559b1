#include "cpu/simd.h"

#include <hwy/targets.h>

namespace pgp::cpu {

std::string_view simd_name() {
  // The lowest bit is the best target.
  const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  return hwy::TargetName(targets & -targets);
}

}  // namespace pgp::cpu
