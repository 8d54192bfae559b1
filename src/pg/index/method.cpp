// What the access method can do, and what it costs.
#include "pg/index/method.h"

#include "pg/index/columns.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_opclass.h"
#include "commands/vacuum.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
}

namespace pgp::pg {
namespace {

void estimate_cost(PlannerInfo* root, IndexPath* path, double /*loops*/, ::Cost* startup,
                   ::Cost* total, Selectivity* selectivity, double* correlation, double* pages) {
  IndexOptInfo* info = path->indexinfo;
  *correlation = 0;
  *pages = info->pages;
  // A scan orders by one distance. Without that it has no use, even if all else is disabled.
  if (list_length(path->indexorderbys) != 1) {
    *startup = *total = 1e30;
    *selectivity = 1;
#if PG_VERSION_NUM >= 180000
    path->path.disabled_nodes = 1000;
#endif
    return;
  }
  List* conditions =
      add_predicate_to_index_quals(info, get_quals_from_indexclauses(path->indexclauses));
  *selectivity = clauselist_selectivity(root, conditions, info->rel->relid, JOIN_INNER, nullptr);
  *startup = pass_cost(info->tuples);
  *total = *startup + *selectivity * info->rel->tuples * proposal_cost();
}

bytea* refuse_options(Datum options, bool validates) {
  if (validates && DatumGetPointer(options) != nullptr) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a patterns index takes no parameters"),
            errhint("Leave out WITH. The index is exact, and has nothing to tune."));
  }
  return nullptr;
}

bool tell_property(Oid /*index*/, int column, IndexAMProperty property, const char* /*name*/,
                   bool* result, bool* /*is_null*/) {
  *result = column == 1;
  return property == AMPROP_DISTANCE_ORDERABLE && column > 0;
}

bool validate_class(Oid operator_class) {
  const Oid type = get_opclass_input_type(operator_class);
  bool is_valid =
      has_ordered_keys(type) ||
      get_opfamily_proc(get_opclass_family(operator_class), type, type, kHashSupport) != InvalidOid;
  entry_point([&] { is_valid = is_valid || FeatureColumn::of(type).has_value(); });
  return is_valid;
}

}  // namespace

bool is_patterns_index(Relation relation) {
  return relation->rd_indam != nullptr && relation->rd_indam->ambuild == build_index;
}

// As in the planner's own price for a distance, the width does not count.
double pass_cost(double rows) { return (4000 + 0.4 * rows) * cpu_operator_cost; }

// The planner spreads the table's pages over all rows, but the first rows each have their own.
double proposal_cost() { return random_page_cost / 4 + cpu_index_tuple_cost; }

PGP_EXPORT(pgp_index_handler) {
  IndexAmRoutine* method = makeNode(IndexAmRoutine);
  method->amstrategies = static_cast<uint16>(Strategy::kJaccard);
  method->amsupport = kHashSupport;
  method->amcanorderbyop = true;
  method->amcanmulticol = true;
  method->amoptionalkey = true;
  method->amsearcharray = true;
  method->amparallelvacuumoptions = VACUUM_OPTION_PARALLEL_BULKDEL;
  method->ambuild = build_index;
  method->ambuildempty = build_empty_index;
  method->aminsert = insert_row;
  method->ambulkdelete = delete_rows;
  method->amvacuumcleanup = end_vacuum;
  method->amcostestimate = estimate_cost;
  method->amoptions = refuse_options;
  method->amproperty = tell_property;
  method->amvalidate = validate_class;
  method->ambeginscan = begin_scan;
  method->amrescan = restart_scan;
  method->amgettuple = next_row;
  method->amendscan = end_scan;
  PG_RETURN_POINTER(method);
}

}  // namespace pgp::pg
