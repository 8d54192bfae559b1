#pragma once

#include <optional>

#include "core/base/error.h"

namespace pgp::test {

// The code of the Error that `action` throws, if it throws one.
template <class Action>
std::optional<ErrorCode> error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

}  // namespace pgp::test
