// What the access method can do, and what it costs.
#include "pg/index/method.h"

#include "pg/index/columns.h"

extern "C" {
#include "catalog/pg_opclass.h"
#include "commands/vacuum.h"
#include "utils/selfuncs.h"
}

namespace pgp::pg {
namespace {

void patterns_costestimate(PlannerInfo* root, IndexPath* path, double /*loops*/, ::Cost* startup,
                           ::Cost* total, Selectivity* selectivity, double* correlation,
                           double* pages) {
  IndexOptInfo* info = path->indexinfo;
  *correlation = 0;
  *pages = info->pages;
  // The index is of use only for an order by one distance, even if all other paths are disabled.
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
  *total = *startup + *selectivity * info->rel->tuples * candidate_cost();
}

bytea* patterns_options(Datum options, bool validates) {
  if (validates && DatumGetPointer(options) != nullptr) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a patterns index takes no parameters"),
            errhint("Leave out WITH. The index is exact, and has nothing to tune."));
  }
  return nullptr;
}

bool patterns_property(Oid /*index*/, int column, IndexAMProperty property, const char* /*name*/,
                       bool* result, bool* /*is_null*/) {
  *result = column == 1;
  return property == AMPROP_DISTANCE_ORDERABLE && column > 0;
}

bool patterns_validate(Oid operator_class) {
  const Oid type = get_opclass_input_type(operator_class);
  bool is_valid =
      has_ordered_keys(type) ||
      get_opfamily_proc(get_opclass_family(operator_class), type, type, kHashSupport) != InvalidOid;
  entry_point([&] { is_valid = is_valid || FeatureColumn::of(type).has_value(); });
  return is_valid;
}

}  // namespace

bool is_patterns_index(Relation relation) {
  return relation->rd_indam != nullptr && relation->rd_indam->ambuild == patterns_build;
}

// The width of the rows does not count, since the planner's own price for a distance ignores it
// too.
double pass_cost(double rows) { return (4000 + 0.4 * rows) * cpu_operator_cost; }

// The planner spreads the cost of the table's pages over all rows, but each of a scan's first rows
// needs a page of its own.
double candidate_cost() { return random_page_cost / 4 + cpu_index_tuple_cost; }

PGP_EXPORT(pgp_index_handler) {
  IndexAmRoutine* method = makeNode(IndexAmRoutine);
  method->amstrategies = static_cast<uint16>(Strategy::kJaccard);
  method->amsupport = kHashSupport;
  method->amcanorderbyop = true;
  method->amcanmulticol = true;
  method->amoptionalkey = true;
  method->amsearcharray = true;
  method->amparallelvacuumoptions = VACUUM_OPTION_PARALLEL_BULKDEL;
  method->ambuild = patterns_build;
  method->ambuildempty = patterns_buildempty;
  method->aminsert = patterns_insert;
  method->ambulkdelete = patterns_bulkdelete;
  method->amvacuumcleanup = patterns_vacuumcleanup;
  method->amcostestimate = patterns_costestimate;
  method->amoptions = patterns_options;
  method->amproperty = patterns_property;
  method->amvalidate = patterns_validate;
  method->ambeginscan = patterns_beginscan;
  method->amrescan = patterns_rescan;
  method->amgettuple = patterns_gettuple;
  method->amendscan = patterns_endscan;
  PG_RETURN_POINTER(method);
}

}  // namespace pgp::pg
