#include "cpu/dispatch.h"

#include <hwy/detect_targets.h>

namespace pgp::cpu {
namespace {

int64_t detect_instruction_sets() noexcept {
#if HWY_ARCH_X86
  __builtin_cpu_init();
#define HAS(feature) (__builtin_cpu_supports(feature) != 0)
  const bool sse4 = HAS("ssse3") && HAS("sse4.1") && HAS("sse4.2") && HAS("pclmul") && HAS("aes");
  const bool avx2 = sse4 && HAS("avx2") && HAS("bmi") && HAS("bmi2") && HAS("fma");
  const bool avx3 = avx2 && HAS("avx512f") && HAS("avx512vl") && HAS("avx512dq") &&
                    HAS("avx512bw") && HAS("avx512cd");
  const bool avx3_dl = avx3 && HAS("avx512vbmi") && HAS("avx512vbmi2") && HAS("avx512vnni") &&
                       HAS("avx512bitalg") && HAS("avx512vpopcntdq") && HAS("vpclmulqdq") &&
                       HAS("gfni");
#undef HAS
  return (sse4 ? HWY_SSE4 : 0) | (avx2 ? HWY_AVX2 : 0) | (avx3 ? HWY_AVX3 : 0) |
         (avx3_dl ? HWY_AVX3_DL : 0);
#else
  return 0;
#endif
}

}  // namespace

int64_t instruction_sets = detect_instruction_sets();

}  // namespace pgp::cpu
