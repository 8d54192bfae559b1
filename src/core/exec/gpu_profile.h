// How fast the GPU at hand is. Every estimate of a step's time on it is made from these figures.
#pragma once

#include <algorithm>

namespace pgp {

// Until the GPU has started nothing is known of it. The defaults are an H200's, so that a doubt is
// settled by starting it.
struct GpuProfile {
  double memory_bandwidth = 4.8e12;  // bytes a second
  double scalar_rate = 3.35e13;      // single-precision multiply-adds a second
  double double_rate = 1.67e13;      // double-precision ones
  double tensor_rate = 5.35e14;      // half-precision ones, on the tensor cores
  bool has_bit_tensors = true;       // whether those also multiply bits
  double link_bandwidth = 5e10;      // bytes a second from pinned host memory
  double launch_seconds = 4e-6;      // to queue one kernel or copy

  // The time to upload from ordinary memory, which the host's threads first copy to pinned memory.
  double upload_seconds(double bytes) const {
    constexpr double kHostCopyBandwidth = 15e9;
    return bytes / std::min(link_bandwidth, kHostCopyBandwidth);
  }
};

}  // namespace pgp
