#pragma once

#include <string_view>

namespace pgp::cpu {

// The instruction set that the CPU engines use on this machine, such as "AVX2".
std::string_view simd_name();

}  // namespace pgp::cpu
