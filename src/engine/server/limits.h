// The server's limits for the engine, as lines of text on the engine's standard input.
#pragma once

#include <istream>

#include "core/base/text.h"
#include "core/memory/memory_budget.h"

namespace pgp::engine {

struct Limits {
  std::string line() const { return concat(host_bytes, ' ', gpu_bytes, '\n'); }
  friend std::istream& operator>>(std::istream& in, Limits& limits) {
    return in >> limits.host_bytes >> limits.gpu_bytes;
  }
  bool operator==(const Limits&) const = default;

  size_t host_bytes = MemoryBudget::kUnlimited;
  size_t gpu_bytes = 0;  // 0 is half of what is free
};

}  // namespace pgp::engine
