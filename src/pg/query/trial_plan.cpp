#include "pg/query/trial_plan.h"

#include <string>
#include <vector>

#include "core/base/error.h"
#include "pg/base/scratch.h"
#include "pg/query/query_parser.h"
#include "pg/types/array_view.h"

extern "C" {
#include "access/xact.h"
#include "executor/executor.h"
#include "tcop/tcopprot.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
}

namespace pgp::pg {
namespace {

// A view may name itself in a table expression, and then planning it would never end.
class Trial : Immovable {
 public:
  Trial() { is_under_way = true; }
  ~Trial() { is_under_way = false; }

  static inline bool is_under_way = false;
};

bool may_read(const PlannedStmt& plan) {
#if PG_VERSION_NUM >= 160000
  return ExecCheckPermissions(plan.rtable, plan.permInfos, false);
#else
  return ExecCheckRTPerms(plan.rtable, false);
#endif
}

std::optional<double> plan_rows(Datum table_expr, std::optional<Datum> params) {
  // Longer lists are left to the call, which charges them to memory_limit.
  constexpr size_t kMostParameters = 65535;
  const Scratch scratch;
  const InContext in_scratch(scratch);
  std::vector<std::optional<std::string>> parameters;
  if (params) {
    const ArrayView texts(*params);
    if (texts.size() > kMostParameters) return std::nullopt;
    texts.for_each(kTextStorage, [&](Datum text, bool is_null) {
      parameters.emplace_back();
      if (!is_null) parameters.back() = varlena_bytes(text);
    });
  }
  const ParsedQuery parsed = parse_query("", std::string(varlena_bytes(table_expr)), parameters);
  return guarded([&]() -> std::optional<double> {
    const PlannedStmt* plan = pg_plan_query(parsed.query, parsed.source, 0, parsed.parameters);
    // EXPLAIN shows the estimate, which tells of the values in the table.
    if (!may_read(*plan)) return std::nullopt;
    return plan->planTree->plan_rows;
  });
}

// A cancel, a timeout or a deadlock is about the whole statement.
bool ends_the_statement(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
         error.sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

}  // namespace

// It runs in a subtransaction, since only a rollback cleans up after an error.
std::optional<double> trial_plan_rows(Datum table_expr, std::optional<Datum> params) {
  if (Trial::is_under_way || IsInParallelMode() || !ActiveSnapshotSet()) return std::nullopt;
  const Trial trial;
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const auto end_with = [&](void (*end_subtransaction)()) {
    guarded(end_subtransaction);
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
  };
  guarded([] { BeginInternalSubTransaction(nullptr); });
  try {
    const std::optional<double> rows = plan_rows(table_expr, params);
    end_with(ReleaseCurrentSubTransaction);
    return rows;
  } catch (const PostgresError&) {
    MemoryContextSwitchTo(context);
    ErrorData* error = guarded(CopyErrorData);
    FlushErrorState();
    end_with(RollbackAndReleaseCurrentSubTransaction);
    if (ends_the_statement(*error)) guarded([&] { ReThrowError(error); });
  } catch (const std::exception&) {
    end_with(RollbackAndReleaseCurrentSubTransaction);
  }
  return std::nullopt;
}

}  // namespace pgp::pg
