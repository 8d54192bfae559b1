// Trying something that the query itself might never get to.
#pragma once

#include "core/base/function_ref.h"

struct ErrorData;

namespace pgp::pg {

// Runs `body` in a subtransaction, and returns false in place of any error but a cancel. Both are
// C-like code inside guarded(). In parallel mode, which has no subtransactions, it does not try.
// `caught` gets the error, if there was one.
bool attempt(FunctionRef<void()> body, ErrorData** caught = nullptr);

}  // namespace pgp::pg
