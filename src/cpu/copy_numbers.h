// Copying a row's numbers, and checking them on the way.
#pragma once

#include <cstddef>

namespace pgp::cpu {

struct NumberSummary {
  bool all_finite = true;
  bool all_zero = true;
  bool may_be_negative = false;  // some sign bit is set, perhaps only that of a -0

  void merge(const NumberSummary& other) {
    all_finite = all_finite && other.all_finite;
    all_zero = all_zero && other.all_zero;
    may_be_negative = may_be_negative || other.may_be_negative;
  }
};

// `from` may have any alignment.
NumberSummary copy_numbers(float* to, const void* from, size_t count);
NumberSummary copy_numbers(double* to, const void* from, size_t count);

}  // namespace pgp::cpu
