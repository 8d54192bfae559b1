// The index access method `patterns`: the functions that PostgreSQL calls, a file for each job.
#pragma once

#include "pg/index/pages.h"

extern "C" {
#include "access/amapi.h"
}

namespace pgp::pg {

// The strategies of a column of features. Those of filter columns are the B-tree's.
enum class Strategy : uint16 {
  kPatternMatch = 1,
  // The rest are pgvector's operators.
  kL2,
  kCosine,
  kInnerProduct,
  kL1,
  kHamming,
  kJaccard,
};

bool is_patterns_index(Relation relation);

void patterns_costestimate(PlannerInfo* root, IndexPath* path, double loops, ::Cost* startup,
                           ::Cost* total, Selectivity* selectivity, double* correlation,
                           double* pages);

IndexBuildResult* patterns_build(Relation table, Relation relation, IndexInfo* info);
void patterns_buildempty(Relation relation);

bool patterns_insert(Relation relation, Datum* values, bool* nulls, ItemPointer tid, Relation table,
                     IndexUniqueCheck uniqueness, bool is_unchanged, IndexInfo* info);

IndexBulkDeleteResult* patterns_bulkdelete(IndexVacuumInfo* info, IndexBulkDeleteResult* result,
                                           IndexBulkDeleteCallback is_dead, void* state);
IndexBulkDeleteResult* patterns_vacuumcleanup(IndexVacuumInfo* info, IndexBulkDeleteResult* result);

IndexScanDesc patterns_beginscan(Relation relation, int conditions, int orders);
void patterns_rescan(IndexScanDesc scan, ScanKey conditions, int condition_count, ScanKey orders,
                     int order_count);
bool patterns_gettuple(IndexScanDesc scan, ScanDirection direction);
void patterns_endscan(IndexScanDesc scan);

}  // namespace pgp::pg
