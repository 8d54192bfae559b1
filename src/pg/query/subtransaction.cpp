#include "pg/query/subtransaction.h"

#include "pg/base/api.h"

extern "C" {
#include "utils/resowner.h"
}

namespace pgp::pg {

bool try_in_subtransaction(FunctionRef<void()> body, ErrorData** caught) {
  if (IsInParallelMode()) return false;
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  ErrorData* volatile error = nullptr;
  BeginInternalSubTransaction(nullptr);
  MemoryContextSwitchTo(context);
  PG_TRY();
  {
    body();
    ReleaseCurrentSubTransaction();
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
    RollbackAndReleaseCurrentSubTransaction();
  }
  PG_END_TRY();
  MemoryContextSwitchTo(context);
  CurrentResourceOwner = owner;
  if (error == nullptr) return true;
  // Errors of these classes are not the expression's own, and would not come again when the query
  // evaluates it.
  const int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
  if (category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
      error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE) {
    raise_again(*error);
  }
  if (caught != nullptr) *caught = error;
  return false;
}

// CopyErrorData() copies these strings and ReThrowError() does not, though our destructors free the
// copy before the error is reported.
void raise_again(ErrorData error) {
  for (const char** text : {&error.filename, &error.funcname, &error.domain, &error.context_domain,
                            &error.message_id}) {
    if (*text != nullptr) *text = MemoryContextStrdup(ErrorContext, *text);
  }
  ReThrowError(&error);
}

}  // namespace pgp::pg
