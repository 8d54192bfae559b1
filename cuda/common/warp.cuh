// Sums and scans across a warp. All of the warp's lanes must call these functions.
#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "cuda/common/launch.cuh"

namespace pgp::gpu {

__device__ inline unsigned lane() { return threadIdx.x % kWarpSize; }

// For a whole warp CUB works in registers, so its storage is empty and need not be shared.

// Only lane 0 gets the sum.
template <class T>
__device__ T warp_sum(T value) {
  typename cub::WarpReduce<T>::TempStorage empty;
  return cub::WarpReduce<T>(empty).Sum(value);
}

template <class T>
__device__ T warp_sum_for_all(T value) {
  return __shfl_sync(kFullWarp, warp_sum(value), 0);
}

template <class T>
struct Scanned {
  T before;  // over the threads before this one
  T all;
};

struct Plus {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

// An exclusive scan. Zero must be the neutral value of `combine`.
template <class T, class Combine = Plus>
__device__ Scanned<T> warp_scan(T value, Combine combine = {}) {
  typename cub::WarpScan<T>::TempStorage empty;
  Scanned<T> result;
  if constexpr (std::is_same_v<Combine, Plus>) {
    cub::WarpScan<T>(empty).ExclusiveSum(value, result.before, result.all);
  } else {
    cub::WarpScan<T>(empty).ExclusiveScan(value, result.before, T{0}, combine, result.all);
  }
  return result;
}

}  // namespace pgp::gpu
