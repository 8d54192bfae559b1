// Trying something that the query itself might never get to.
#pragma once

#include "core/base/function_ref.h"
#include "pg/base/nodes.h"

namespace pgp::pg {

// Runs `body` in a subtransaction, and returns false in place of any error but a cancel. Call
// inside guarded(); `body` may need no destructor. In parallel mode, which has no subtransactions,
// `body` is not run. `caught` gets the error, if there was one.
bool try_in_subtransaction(FunctionRef<void()> body, ErrorData** caught = nullptr);

// Raises an error that try_in_subtransaction() has caught.
[[noreturn]] void raise_again(ErrorData error);

}  // namespace pgp::pg
