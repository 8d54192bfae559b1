// When device = auto takes the GPU.
#pragma once

#include "core/exec/call.h"

namespace pgp::engine {

// Starting CUDA and uploading an input are one-time costs, and nobody knows how many steps will
// follow. So the ledger pays each of them once the time lost without it would have covered it,
// which never costs more than twice the best choice in hindsight.
class GpuLedger {
 public:
  enum class Advice { kCpu, kCpuWhileGpuStarts, kGpu };

  static constexpr double kStartSeconds = 0.4;
  // Steps shorter than this never start CUDA, however many there are.
  static constexpr double kSmallStepSeconds = 0.001;

  Advice advise(const Cost& cost, bool gpu_is_ready) {
    const double saving = cost.cpu - cost.gpu;
    if (saving <= 0) return Advice::kCpu;
    if (gpu_is_ready) {
      // Steps on a resident input must not clear what another input has lost.
      if (cost.upload == 0) return Advice::kGpu;
      lost_without_upload_ += saving;
      if (lost_without_upload_ < cost.upload) return Advice::kCpu;
      lost_without_upload_ = 0;
      return Advice::kGpu;
    }
    if (saving > cost.upload + kStartSeconds) return Advice::kGpu;
    if (cost.cpu < kSmallStepSeconds) return Advice::kCpu;
    lost_without_upload_ += saving;
    if (lost_without_upload_ > cost.upload) lost_without_start_ += saving;
    return lost_without_start_ > kStartSeconds ? Advice::kCpuWhileGpuStarts : Advice::kCpu;
  }

  // An upload cannot win back what was lost on another input.
  void forget_input() { lost_without_upload_ = 0; }

 private:
  double lost_without_start_ = 0;
  double lost_without_upload_ = 0;
};

}  // namespace pgp::engine
