// The index access method `patterns`: the functions that PostgreSQL calls, a file for each job.
#pragma once

#include "pg/index/pages.h"

extern "C" {
#include "access/amapi.h"
#include "access/genam.h"
}

namespace pgp::pg {

// The strategies of a column of features. Those of filter columns are the B-tree's.
enum class Strategy : uint16 {
  kPatternMatch = 1,
  // pgvector's
  kL2,
  kCosine,
  kInnerProduct,
  kL1,
  kHamming,
  kJaccard,
};

bool is_patterns_index(Relation relation);

// In the planner's units: one pass over a copy, and ranking one row that it proposes.
double pass_cost(double rows);
double proposal_cost();

IndexBuildResult* build_index(Relation table, Relation relation, IndexInfo* info);
void build_empty_index(Relation relation);

bool insert_row(Relation relation, Datum* values, bool* nulls, ItemPointer tid, Relation table,
                IndexUniqueCheck uniqueness, bool is_unchanged, IndexInfo* info);

IndexBulkDeleteResult* delete_rows(IndexVacuumInfo* info, IndexBulkDeleteResult* result,
                                   IndexBulkDeleteCallback is_dead, void* state);
IndexBulkDeleteResult* end_vacuum(IndexVacuumInfo* info, IndexBulkDeleteResult* result);

IndexScanDesc begin_scan(Relation relation, int conditions, int orders);
void restart_scan(IndexScanDesc scan, ScanKey conditions, int condition_count, ScanKey orders,
                  int order_count);
bool next_row(IndexScanDesc scan, ScanDirection direction);
void end_scan(IndexScanDesc scan);

}  // namespace pgp::pg
