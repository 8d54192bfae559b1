#include "cuda/runtime/profile.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "cuda/runtime/probe.h"
#include "cuda/runtime/staging.h"

namespace pgp::gpu {
namespace {

// Multiply-adds that one multiprocessor does in a cycle.
struct Throughput {
  double scalar;
  double tensor;
};

Throughput throughput_of(int capability) {
  if (capability < 80) return {64, 512};
  if (capability == 80) return {64, 1024};
  const bool is_for_data_centres = capability >= 90 && capability < 110;
  return {128, is_for_data_centres ? 2048.0 : 512.0};
}

// The shortest time of a few tries, since other processes may be using the machine.
double least_seconds(const Context& context, const Stream& stream, Context::Action action) {
  double least = HUGE_VAL;
  for (int i = 0; i < 5; ++i) {
    const auto start = std::chrono::steady_clock::now();
    context.run("timing it", action);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    least = std::min(least, taken.count());
    stream.drain();
  }
  return least;
}

double time_launch(const Context& context, const Stream& stream) {
  constexpr int kLaunches = 16;
  const auto launch_all = [&] {
    cudaError_t status = cudaSuccess;
    for (int i = 0; i < kLaunches && status == cudaSuccess; ++i)
      status = launch_empty_kernel(stream);
    return status;
  };
  return least_seconds(context, stream, launch_all) / kLaunches;
}

double time_link(const Context& context, const Stream& stream) {
  constexpr size_t kBytes = 2 * kMiB;
  const PinnedMemory from(context, kBytes);
  // After a failure this memory is freed with the context.
  void* to = nullptr;
  context.run("allocating memory", [&] { return cudaMalloc(&to, kBytes); });
  const double seconds = least_seconds(context, stream, [&] {
    const cudaError_t status =
        cudaMemcpyAsync(to, from.data(), kBytes, cudaMemcpyHostToDevice, stream);
    return status == cudaSuccess ? cudaStreamSynchronize(stream) : status;
  });
  context.run("freeing memory", [&] { return cudaFree(to); });
  return kBytes / seconds;
}

}  // namespace

GpuProfile profile_of(const Context& context, int ordinal) {
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    context.run("reading its properties",
                [&] { return cudaDeviceGetAttribute(&value, name, ordinal); });
    return value;
  };
  const int capability = attribute(cudaDevAttrComputeCapabilityMajor) * 10 +
                         attribute(cudaDevAttrComputeCapabilityMinor);
  // Clocks are in kHz, and the memory moves data twice in a cycle. A GPU that shares the host's
  // memory may report no clock for it.
  const double cycles =
      1e3 * attribute(cudaDevAttrClockRate) * attribute(cudaDevAttrMultiProcessorCount);
  const double bits =
      2e3 * attribute(cudaDevAttrMemoryClockRate) * attribute(cudaDevAttrGlobalMemoryBusWidth);
  const Stream stream(context, Priority::kShortWork);
  const double link = time_link(context, stream);
  return {.memory_bandwidth = std::max(bits / 8, link),
          .scalar_rate = cycles * throughput_of(capability).scalar,
          .double_rate = cycles * throughput_of(capability).scalar /
                         attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio),
          .tensor_rate = cycles * throughput_of(capability).tensor,
          // Later GPUs emulate the instruction.
          .has_bit_tensors = capability >= 80 && capability <= 90,
          .link_bandwidth = link,
          .launch_seconds = time_launch(context, stream)};
}

}  // namespace pgp::gpu
