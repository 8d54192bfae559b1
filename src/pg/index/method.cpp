// What the access method can do.
#include "pg/index/method.h"

#include "pg/index/columns.h"

extern "C" {
#include "access/reloptions.h"
#include "catalog/pg_opclass.h"
#include "commands/vacuum.h"
}

namespace pgp::pg {
namespace {

// Frameworks send HNSW's and IVFFlat's parameters with every index.
bytea* patterns_options(Datum options, bool validates) {
  if (!validates || DatumGetPointer(options) == nullptr) return nullptr;
  constexpr std::array<std::string_view, 3> kIgnored{"m", "ef_construction", "lists"};
  for (const DefElem* option : members_of<DefElem>(untransformRelOptions(options))) {
    if (std::ranges::count(kIgnored, option->defname) > 0) continue;
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a patterns index has no parameter \"%s\"", option->defname),
            errhint("Leave out WITH. The index is exact, and has nothing to tune."));
  }
  // Each partition's index is checked too.
  static TimestampTz last_told = 0;
  if (std::exchange(last_told, GetCurrentStatementStartTimestamp()) !=
      GetCurrentStatementStartTimestamp()) {
    ereport(NOTICE, errmsg("a patterns index is exact, and ignores m, ef_construction and lists"));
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
  bool is_valid = has_own_keys(type) || get_opfamily_proc(get_opclass_family(operator_class), type,
                                                          type, kHashSupport) != InvalidOid;
  entry_point([&] { is_valid = is_valid || FeatureColumn::of(type).has_value(); });
  return is_valid;
}

}  // namespace

bool is_patterns_index(Relation relation) {
  return relation->rd_indam != nullptr && relation->rd_indam->ambuild == patterns_build;
}

// The planner's own paths through the index must beat no other, since pg/planner replaces them.
void patterns_costestimate(PlannerInfo* /*root*/, IndexPath* path, double /*loops*/,
                           ::Cost* startup, ::Cost* total, Selectivity* selectivity,
                           double* correlation, double* pages) {
  *startup = *total = 1e30;
  *selectivity = 1;
  *correlation = 0;
  *pages = path->indexinfo->pages;
#if PG_VERSION_NUM >= 180000
  path->path.disabled_nodes = 1000;
#endif
}

PGP_EXPORT(pgp_index_handler) {
  static constexpr IndexAmRoutine kMethod = [] {
    IndexAmRoutine method{};
    method.type = T_IndexAmRoutine;
    method.amstrategies = static_cast<uint16>(Strategy::kJaccard);
    method.amsupport = kHashSupport;
    method.amcanorderbyop = true;
    method.amcanmulticol = true;
    method.amoptionalkey = true;
    method.amsearcharray = true;
    method.amsearchnulls = true;
    method.amparallelvacuumoptions = VACUUM_OPTION_PARALLEL_BULKDEL;
    method.ambuild = patterns_build;
    method.ambuildempty = patterns_buildempty;
    method.aminsert = patterns_insert;
    method.ambulkdelete = patterns_bulkdelete;
    method.amvacuumcleanup = patterns_vacuumcleanup;
    method.amcostestimate = patterns_costestimate;
    method.amoptions = patterns_options;
    method.amproperty = patterns_property;
    method.amvalidate = patterns_validate;
    method.ambeginscan = patterns_beginscan;
    method.amrescan = patterns_rescan;
    method.amgettuple = patterns_gettuple;
    method.amendscan = patterns_endscan;
    return method;
  }();
#if PG_VERSION_NUM >= 190000
  PG_RETURN_POINTER(&kMethod);
#else
  // Earlier versions free the routine.
  PG_RETURN_POINTER(&(*makeNode(IndexAmRoutine) = kMethod));
#endif
}

}  // namespace pgp::pg
