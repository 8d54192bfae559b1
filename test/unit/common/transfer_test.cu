#include <numeric>
#include <vector>

#include "cuda/common/launch.cuh"
#include "cuda/runtime/device_buffer.h"
#include "support/errors.h"
#include "support/test_call.h"

namespace pgp::test {
namespace {

__global__ void add_one(const uint32_t* from, uint32_t* to, size_t count) {
  const size_t i = gpu::global_thread();
  if (i < count) to[i] = from[i] + 1;
}

std::vector<uint32_t> counting_from(uint32_t first, size_t count) {
  std::vector<uint32_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST(GpuTransfer, ValuesSurviveARoundTripLongerThanThePinnedRing) {
  SKIP_WITHOUT_GPU();
  TestCall call(On::kGpu);
  const auto values = counting_from(0, 6'000'001);
  const gpu::DeviceBuffer<uint32_t> resident(call, values);
  std::vector<uint32_t> returned(values.size());
  resident.download(call, returned);
  EXPECT_TRUE(returned == values);
}

TEST(GpuTransfer, EachSliceReachesItsOwnKernel) {
  SKIP_WITHOUT_GPU();
  TestCall call(On::kGpu);
  constexpr size_t kSlice = 30'000;
  const auto values = counting_from(0, 40 * kSlice);
  const gpu::DeviceBuffer<uint32_t> sums(call, values.size());
  gpu::SliceRing ring(call, kSlice * sizeof(uint32_t));
  for (size_t first = 0; first < values.size(); first += kSlice) {
    ring.next();
    const uint32_t* slice = ring.add(std::span(values).subspan(first, kSlice));
    gpu::launch(call, add_one, gpu::grid_for(kSlice), slice, sums.data() + first, kSlice);
  }
  std::vector<uint32_t> returned(values.size());
  sums.download(call, returned);
  EXPECT_TRUE(returned == counting_from(1, values.size()));
}

TEST(GpuTransfer, AllocationsCountAgainstTheLimit) {
  SKIP_WITHOUT_GPU();
  TestCall call(On::kGpu);
  const ScopedLimit limit(test::gpu_memory(), kMiB);
  const gpu::DeviceBuffer<char> fits(call, kMiB);
  EXPECT_EQ(error_of([&] { return gpu::DeviceBuffer<char>(call, 1); }), ErrorCode::kOutOfGpuMemory);
}

}  // namespace
}  // namespace pgp::test
