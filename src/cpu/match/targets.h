// Include this file before any of Highway's headers. The matching kernels keep vectors in arrays
// and structs, which needs vectors of a known size, and they gain nothing from AVX3_DL.
#pragma once

#undef HWY_WANT_AVX3_DL
#undef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
