#include "pg/query/privileges.h"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_proc.h"
#include "nodes/plannodes.h"
#include "utils/acl.h"
}

namespace pgp::pg {
namespace {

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

bool may_execute(Oid function) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

bool may_read(const PlannedStmt& plan) {
#if PG_VERSION_NUM >= 160000
  for (int i = 0; i < list_length(plan.permInfos); ++i) {
    if (!may_select(*list_nth_node(RTEPermissionInfo, plan.permInfos, i))) return false;
  }
#else
  for (int i = 0; i < list_length(plan.rtable); ++i) {
    const RangeTblEntry* entry = list_nth_node(RangeTblEntry, plan.rtable, i);
    if (entry->rtekind == RTE_RELATION && !may_select(*entry)) return false;
  }
#endif
  return true;
}

}  // namespace pgp::pg
