#pragma once

#include <string_view>

#include "core/base/error.h"
#include "core/exec/call.h"

namespace pgp {

// Throws 54000 if a call is certain to return `rows` rows and that is more than max_results.
// `advice` says how to ask for fewer, as the start of a sentence.
inline void check_result_limit(const Call& call, uint64_t rows, std::string_view advice) {
  if (rows <= call.settings().max_results) return;
  throw Error(ErrorCode::kLimitExceeded,
              concat("the result has more than ", call.settings().max_results, " rows"),
              concat(advice, ", or raise pg_patterns.max_results."));
}

}  // namespace pgp
