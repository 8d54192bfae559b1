#include "pg/query/statement.h"

extern "C" {
#include "access/sysattr.h"
#include "utils/acl.h"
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

// `Entry` is a RangeTblEntry, or from version 16 an RTEPermissionInfo.
template <class Entry>
bool may_select(const Entry& entry) {
  const Oid role = entry.checkAsUser != InvalidOid ? entry.checkAsUser : GetUserId();
  if (entry.requiredPerms == 0 || pg_class_aclcheck(entry.relid, role, ACL_SELECT) == ACLCHECK_OK) {
    return true;
  }
  if (bms_is_empty(entry.selectedCols)) {
    return pg_attribute_aclcheck_all(entry.relid, role, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
  }
  for (int bit = -1; (bit = bms_next_member(entry.selectedCols, bit)) >= 0;) {
    const auto column = static_cast<AttrNumber>(bit + FirstLowInvalidHeapAttributeNumber);
    const bool is_whole_row = column == InvalidAttrNumber;
    const AclResult result =
        is_whole_row ? pg_attribute_aclcheck_all(entry.relid, role, ACL_SELECT, ACLMASK_ALL)
                     : pg_attribute_aclcheck(entry.relid, column, role, ACL_SELECT);
    if (result != ACLCHECK_OK) return false;
  }
  return true;
}

}  // namespace

bool RowReceiver::receive(TupleTableSlot* slot, DestReceiver* receiver) {
  auto& self = *static_cast<RowReceiver*>(receiver);
  slot_getallattrs(slot);
  bool goes_on = false;
  entry_point([&] {
    const InContext in_row(self.per_row_);
    goes_on = self.take_(slot->tts_values, slot->tts_isnull);
  });
  self.per_row_.reset();
  return goes_on;
}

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
  nothing->resconstantqual = as_node(list_of(makeBoolConst(false, false)));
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

bool may_execute(Oid function) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

bool may_read(const PlannedStmt& plan) {
#if PG_VERSION_NUM >= 160000
  return std::ranges::all_of(members_of<RTEPermissionInfo>(plan.permInfos),
                             [](const auto* entry) { return may_select(*entry); });
#else
  return std::ranges::all_of(members_of<RangeTblEntry>(plan.rtable), [](const auto* entry) {
    return entry->rtekind != RTE_RELATION || may_select(*entry);
  });
#endif
}

}  // namespace pgp::pg
