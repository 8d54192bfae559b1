// The instructions of compute capability 9.0 that the warpgroup kernel uses.
#pragma once

#include <cstdint>

namespace pgp::gpu::hopper {

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// A barrier in shared memory. A phase ends when all threads have arrived and the expected bytes
// have been copied.
struct Barrier {
  uint64_t state;

  __device__ void init(uint32_t arrivals) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async;" ::"r"(shared_address(this)),
        "r"(arrivals)
        : "memory");
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  __device__ void arrive_expecting(uint32_t bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }
  // Copies from global to shared memory, by the copy engine.
  __device__ void copy(void* to, const void* from, uint32_t bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(to)),
        "l"(from), "r"(bytes), "r"(shared_address(this))
        : "memory");
  }
  __device__ void wait_for_end_of(uint32_t phase) {
    for (uint32_t has_ended = 0; has_ended == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, "
          "0, p; }"
          : "=r"(has_ended)
          : "r"(shared_address(this)), "r"(phase % 2)
          : "memory");
    }
  }
};

// A thread's part of a 64 by 64 product: for each eight rows, two with each of its two queries.
using Product = float4[8];

// Describes 16 columns of 64 rows in shared memory, in TensorLayout.
__device__ inline uint64_t describe(const void* rows) {
  constexpr uint64_t kToLaterColumns = 128;
  constexpr uint64_t kToLaterRows = 256;
  return shared_address(rows) / 16 % 16384 | kToLaterColumns / 16 << 16 | kToLaterRows / 16 << 32;
}

// Adds queries times rows to `d`, which is not to be touched until end_products().
__device__ __forceinline__ void multiply_add(Product& d, uint4 queries, uint64_t rows) {
#define PGP_FOUR(i) "+f"(d[i].x), "+f"(d[i].y), "+f"(d[i].z), "+f"(d[i].w)
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"
      "%24,%25,%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, %36, 1, 1, 1, 0;"
      : PGP_FOUR(0), PGP_FOUR(1), PGP_FOUR(2), PGP_FOUR(3), PGP_FOUR(4), PGP_FOUR(5), PGP_FOUR(6),
        PGP_FOUR(7)
      : "r"(queries.x), "r"(queries.y), "r"(queries.z), "r"(queries.w), "l"(rows));
#undef PGP_FOUR
}

// Keeps the compiler from moving a use of the registers across this point.
template <unsigned kCount>
__device__ __forceinline__ void pin(Product (&products)[kCount]) {
#pragma unroll
  for (unsigned i = 0; i < 8 * kCount; ++i) {
    float4& d = products[i / 8][i % 8];
    asm volatile("" : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)::"memory");
  }
}

template <unsigned kCount>
__device__ __forceinline__ void begin_products(Product (&products)[kCount]) {
  pin(products);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

template <unsigned kCount>
__device__ __forceinline__ void end_products(Product (&products)[kCount]) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(products);
}

}  // namespace pgp::gpu::hopper
