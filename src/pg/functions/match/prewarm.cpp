// pg_patterns_prewarm, which loads an index's copy before the first search needs it.
#include "pg/functions/match/match_arguments.h"
#include "pg/index/resident_copy.h"

extern "C" {
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
}

namespace pgp::pg {
namespace {

// The index itself, or those of its table's partitions. The table is locked first, as in a query.
List* indexes_of(Oid index) {
  const Oid table = IndexGetRelation(index, true);
  HeapTuple row = table != InvalidOid ? catalog_row(RELOID, index) : nullptr;
  if (row == nullptr ||
      fields_in<FormData_pg_class>(row).relam != get_index_am_oid("patterns", false)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a patterns index",
                   DatumGetCString(DirectFunctionCall1(regclassout, index))),
            errhint("Name the index, as \\di lists it, and not its table."));
  }
  if (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
  }
  const auto lock_with_partitions = [](Oid relation) {
    LockRelationOid(relation, AccessShareLock);
    return find_all_inheritors(relation, AccessShareLock, nullptr);
  };
  lock_with_partitions(table);
  return lock_with_partitions(index);
}

int64 prewarm(Relation relation, match::Metric metric) {
  RowReader reader(relation);
  const match::MetricInfo& info = match::info_of(metric);
  if (info.is_mixed || info.takes_bits() != reader.features().holds_bits()) {
    throw invalid_argument(kMetric, "be one that the index serves", pg::quoted(info.name),
                           reader.features().holds_bits()
                               ? "Pass 'hamming' or 'jaccard'."
                               : "Pass a metric of numbers, such as 'l2' or 'cosine'.");
  }
  int64 rows = 0;
  BackendCall::run([&](Attempts& attempts) {
    BackendCall call("pg_patterns_prewarm", attempts.retry_state());
    rows = load_copy(call, reader, metric);
    return call.make_report();
  });
  return rows;
}

}  // namespace

PGP_EXPORT(pgp_prewarm) {
  static const Declaration declaration{"", {{"index", REGCLASSOID, kRequired}, kMetric}, ""};
  match::Metric metric{};
  entry_point([&] {
    const Arguments arguments(fcinfo, declaration);
    metric = arguments[kMetric];
    if (!arguments.datum("index"))
      throw Error(ErrorCode::kNullArgument, "index must not be NULL", "Name a patterns index.");
  });
  int64 rows = 0;
  for (const ListCell index : cells_of(indexes_of(PG_GETARG_OID(0)))) {
    Relation relation = index_open(index.oid_value, NoLock);
    if (RELATION_IS_OTHER_TEMP(relation) ||
        (RecoveryInProgress() && !RelationIsPermanent(relation))) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("this connection cannot read the index \"%s\"",
                     RelationGetRelationName(relation)));
    }
    if (relation->rd_rel->relkind == RELKIND_INDEX && relation->rd_index->indisvalid) {
      entry_point([&] { rows += prewarm(relation, metric); });
    }
    index_close(relation, NoLock);
  }
  PG_RETURN_INT64(rows);
}

}  // namespace pgp::pg
