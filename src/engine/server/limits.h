// The server's settings for the engine, as lines of text on its standard input.
#pragma once

#include <istream>
#include <string>

#include "core/base/text.h"

namespace pgp::engine {

struct Limits {
  std::string line() const { return concat(host_bytes, ' ', gpu_bytes, ' ', cuda_device, '\n'); }
  friend std::istream& operator>>(std::istream& in, Limits& limits) {
    return in >> limits.host_bytes >> limits.gpu_bytes >> limits.cuda_device;
  }

  size_t host_bytes = 0;  // 0 is the default
  size_t gpu_bytes = 0;   // likewise
  int cuda_device = 0;
};

}  // namespace pgp::engine
