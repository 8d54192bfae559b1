// The one exception that reaches users.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "core/base/text.h"

namespace pgp {

// Each code stands for one SQLSTATE; see docs/settings.md.
enum class ErrorCode {
  kNullArgument,     // 22004
  kInvalidArgument,  // 22023
  kWrongColumns,     // 42804
  kBadValue,         // 22000
  kLimitExceeded,    // 54000
  kOutOfMemory,      // 53200, on the host
  kOutOfGpuMemory,   // 53200, on the GPU
  kNoGpu,            // 55000
  kGpuFailed,        // 58000
  kEngineFailed,     // 58000
  kNotSupported,     // 0A000, on a cluster
};

// The message says what is wrong and with which value, in lower case. The hint says what to do and
// the detail why, both in full sentences.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::string hint = {}, std::string detail = {})
      : std::runtime_error(message),
        code_(code),
        hint_(std::move(hint)),
        detail_(std::move(detail)) {}

  ErrorCode code() const { return code_; }
  const std::string& hint() const { return hint_; }
  const std::string& detail() const { return detail_; }

 private:
  ErrorCode code_;
  std::string hint_;
  std::string detail_;
};

}  // namespace pgp
