#include "pg/query/allowlist.h"
#include "pg/query/dependencies.h"

extern "C" {
#include "access/gin.h"
#include "catalog/catalog.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "partitioning/partdesc.h"
}

namespace pgp::pg {
namespace {

// Another extension's index may be approximate, and so may GIN if it is told to.
bool is_exact_index(Oid index) {
  HeapTuple row = catalog_row(RELOID, index);
  if (row == nullptr) return false;
  const Oid method = fields_in<FormData_pg_class>(row).relam;
  return method < FirstUnpinnedObjectId && (method != GIN_AM_OID || GinFuzzySearchLimit == 0);
}

class PlanInspector {
 public:
  explicit PlanInspector(const QueryDependencies& query) : query_(query) {}

  bool knows(Plan* plan) const {
    if (plan == nullptr) return true;
    check_stack_depth();
    return knows_own_fields(plan) && knows_expressions(plan->targetlist, plan->qual) &&
           knows(plan->lefttree) && knows(plan->righttree);
  }

  bool knows_all(const List* plans) const {
    return std::ranges::all_of(members_of<Plan>(plans), [&](Plan* plan) { return knows(plan); });
  }

 private:
  template <class... Nodes>
  bool knows_expressions(Nodes*... expressions) const {
    return (is_known_in_plan(as_node(expressions), query_) && ...);
  }

  bool knows_own_fields(Plan* plan) const {
    switch (nodeTag(plan)) {
      case T_Agg:
      case T_CteScan:
      case T_Gather:
      case T_GatherMerge:
      case T_Group:
      case T_Hash:
      case T_IncrementalSort:
      case T_Material:
      case T_ProjectSet:
      case T_RecursiveUnion:
      case T_SeqScan:
      case T_SetOp:
      case T_Sort:
      case T_Unique:
      case T_WorkTableScan:
        return true;
      case T_Append:
        return knows_all(castNode(Append, plan)->appendplans);
      case T_MergeAppend:
        return knows_all(castNode(MergeAppend, plan)->mergeplans);
      case T_BitmapAnd:
        return knows_all(castNode(BitmapAnd, plan)->bitmapplans);
      case T_BitmapOr:
        return knows_all(castNode(BitmapOr, plan)->bitmapplans);
      case T_SubqueryScan:
        return knows(castNode(SubqueryScan, plan)->subplan);
      case T_IndexScan: {
        const IndexScan* scan = castNode(IndexScan, plan);
        return is_exact_index(scan->indexid) &&
               knows_expressions(scan->indexqualorig, scan->indexorderbyorig);
      }
      case T_IndexOnlyScan: {
        const IndexOnlyScan* scan = castNode(IndexOnlyScan, plan);
        return is_exact_index(scan->indexid) &&
               knows_expressions(scan->indexqual, scan->indexorderby);
      }
      case T_BitmapIndexScan:
        return is_exact_index(castNode(BitmapIndexScan, plan)->indexid);
      case T_BitmapHeapScan:
        return knows_expressions(castNode(BitmapHeapScan, plan)->bitmapqualorig);
      case T_FunctionScan:
        return knows_expressions(castNode(FunctionScan, plan)->functions);
      case T_ValuesScan:
        return knows_expressions(castNode(ValuesScan, plan)->values_lists);
      case T_NestLoop:
        return knows_expressions(castNode(NestLoop, plan)->join.joinqual);
      case T_MergeJoin:
        return knows_expressions(castNode(MergeJoin, plan)->join.joinqual,
                                 castNode(MergeJoin, plan)->mergeclauses);
      case T_HashJoin:
        return knows_expressions(castNode(HashJoin, plan)->join.joinqual,
                                 castNode(HashJoin, plan)->hashclauses);
      case T_Memoize:
        return knows_expressions(castNode(Memoize, plan)->param_exprs);
      case T_Result:
        return knows_expressions(castNode(Result, plan)->resconstantqual);
      case T_WindowAgg:
        return knows_expressions(castNode(WindowAgg, plan)->startOffset,
                                 castNode(WindowAgg, plan)->endOffset);
      case T_Limit:  // for min() and max()
        return knows_expressions(castNode(Limit, plan)->limitCount);
      default:
        return false;
    }
  }

  const QueryDependencies& query_;
};

List* relations_of(const PlannedStmt* plan) {
  List* relations = NIL;
  for (const RangeTblEntry* entry : members_of<RangeTblEntry>(plan->rtable)) {
    if (entry->relid != InvalidOid) relations = lappend_oid(relations, entry->relid);
  }
  list_sort(relations, list_oid_cmp);
  list_deduplicate_oid(relations);
  return relations;
}

// The catalogs are also changed in place, where no snapshot tells.
bool is_ordinary(Relation relation) {
  const char kind = relation->rd_rel->relkind;
  if (kind == RELKIND_VIEW || kind == RELKIND_PARTITIONED_TABLE) return true;
  return (kind == RELKIND_RELATION || kind == RELKIND_MATVIEW) &&
         relation->rd_rel->relam == HEAP_TABLE_AM_OID && !IsCatalogRelation(relation);
}

// A column's row holds its name, by which a child's is matched, and its value in older tuples.
void add_columns(Hasher& hasher, Relation relation) {
  for (int number = 1; number <= RelationGetNumberOfAttributes(relation); ++number) {
    HeapTuple row = SearchSysCache2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(relation)),
                                    Int16GetDatum(number));
    if (row == nullptr) continue;
    add_catalog_row(hasher, row);
    ReleaseSysCache(row);
  }
}

void add_children(Hasher& hasher, Oid parent, const List* relations) {
  // The children come sorted. Those that the plan reads are locked, and so cannot move to another
  // parent.
  const List* children =
      find_inheritance_children_extended(parent, false, NoLock, nullptr, nullptr);
  int next = 0;
  for (int i = 0; i < list_length(children); ++i) {
    const Oid child = list_nth_oid(children, i);
    while (next < list_length(relations) && list_nth_oid(relations, next) < child) ++next;
    if (next < list_length(relations) && list_nth_oid(relations, next) == child) hasher.add(child);
  }
  hasher.add(InvalidOid);
}

}  // namespace

PlanDependencies plan_dependencies(const PlannedStmt* plan, const QueryDependencies& query) {
  const PlanInspector inspector(query);
  PlanDependencies found;
  found.is_known =
      query.is_known && inspector.knows(plan->planTree) && inspector.knows_all(plan->subplans);
  found.relations = relations_of(plan);
  Hasher definitions;
  for (int i = 0; i < list_length(found.relations); ++i) {
    CHECK_FOR_INTERRUPTS();
    const Oid oid = list_nth_oid(found.relations, i);
    Relation relation = relation_open(oid, AccessShareLock);
    found.is_known &= is_ordinary(relation);
    found.reads_temporary_table |= relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP;
    if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE) {
      found.follows_snapshot |= RelationGetPartitionDesc(relation, false)->detached_exist;
    }
    if (found.is_known) {
      definitions.add(oid);
      add_columns(definitions, relation);
      add_children(definitions, oid, found.relations);
    }
    relation_close(relation, NoLock);
  }
  found.definitions = definitions.digest();
  return found;
}

}  // namespace pgp::pg
