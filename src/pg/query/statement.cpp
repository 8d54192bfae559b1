#include "pg/query/statement.h"

extern "C" {
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/snapmgr.h"
}

namespace pgp::pg {
namespace {

// A sort or a hash table keeps its rows over a rescan unless a parameter below it has changed, and
// the executor tracks only its own parameters. So each node is told of one that no plan has.
bool mark_changed(PlanState* node, void* /*argument*/) {
  const EState* executor = node->state;
  if (list_member_ptr(executor->es_subplanstates, node)) return false;
  node->chgParam =
      bms_add_member(node->chgParam, list_length(executor->es_plannedstmt->paramExecTypes));
  return planstate_tree_walker(node, as_walker(mark_changed), nullptr);
}

}  // namespace

QueryDesc* start_statement(PlannedStmt* plan, const char* source, ParamListInfo parameters) {
  QueryDesc* statement = CreateQueryDesc(plan, source, GetActiveSnapshot(), InvalidSnapshot,
                                         None_Receiver, parameters, nullptr, 0);
  ExecutorStart(statement, EXEC_FLAG_SKIP_TRIGGERS);
  return statement;
}

void run_statement(QueryDesc* statement, DestReceiver* receiver) {
  statement->dest = receiver;
#if PG_VERSION_NUM >= 180000
  ExecutorRun(statement, ForwardScanDirection, 0);
#else
  ExecutorRun(statement, ForwardScanDirection, 0, false);
#endif
  statement->dest = None_Receiver;
}

void restart_statement(QueryDesc* statement) {
  MemoryContext outer = MemoryContextSwitchTo(statement->estate->es_query_cxt);
  mark_changed(statement->planstate, nullptr);
  MemoryContextSwitchTo(outer);
  ExecutorRewind(statement);
}

void end_statement(QueryDesc* statement) {
  ExecutorFinish(statement);
  ExecutorEnd(statement);
  FreeQueryDesc(statement);
}

void run_without_rows(const PlannedStmt& plan, const char* source) {
  Result* nothing = makeNode(Result);
  nothing->resconstantqual = reinterpret_cast<Node*>(lappend(NIL, makeBoolConst(false, false)));
  PlannedStmt empty = plan;
  empty.planTree = &nothing->plan;
  empty.subplans = NIL;
  empty.parallelModeNeeded = false;
  empty.jitFlags = 0;
#if PG_VERSION_NUM >= 180000
  empty.partPruneInfos = NIL;
#endif
  QueryDesc* statement = start_statement(&empty, source, nullptr);
  run_statement(statement, None_Receiver);
  end_statement(statement);
}

}  // namespace pgp::pg
