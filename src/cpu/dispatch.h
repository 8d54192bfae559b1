// Picks the best version of a function that Highway compiled for several instruction sets.
// Highway's own choice needs its shared library, which calibrates a timer for several ms as it is
// loaded. Every parallel worker of a connection that has used pg_patterns would wait for that.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace pgp::cpu {

// Highway's flags for the x86 instruction sets that this CPU has. Tests clear some.
extern int64_t instruction_sets;

template <class Function>
struct Version {
  int64_t instruction_set;
  Function* function;  // null if it was not compiled
};

template <class Function>
Function* best_of(Function* baseline, std::initializer_list<Version<Function>> best_first) {
  for (const auto& [instruction_set, function] : best_first) {
    if (function != nullptr && (instruction_sets & instruction_set) != 0) return function;
  }
  return baseline;
}

}  // namespace pgp::cpu

#define PGP_BEST_VERSION(name)                                                              \
  ::pgp::cpu::best_of(&HWY_STATIC_DISPATCH(name), {{HWY_AVX3_DL, HWY_CHOOSE_AVX3_DL(name)}, \
                                                   {HWY_AVX3, HWY_CHOOSE_AVX3(name)},       \
                                                   {HWY_AVX2, HWY_CHOOSE_AVX2(name)},       \
                                                   {HWY_SSE4, HWY_CHOOSE_SSE4(name)}})
