// Notices a kind of value while a column is read.
#pragma once

#include "pg/types/value_list.h"

namespace pgp::pg {

// Tests each value of a growing list once, until one passes.
class ValueWatch {
 public:
  // Without a test it watches for nothing.
  explicit ValueWatch(bool (*test)(Datum) = nullptr) : test_(test) {}

  // True once at most.
  bool finds(const ValueList& values) {
    while (test_ != nullptr && tested_ < values.size()) {
      if (!test_(values[tested_++])) continue;
      test_ = nullptr;
      return true;
    }
    return false;
  }

 private:
  bool (*test_)(Datum);
  size_t tested_ = 0;
};

}  // namespace pgp::pg
