#include "pg/query/session_state.h"

#include <initializer_list>

#include "pg/base/api.h"

extern "C" {
#include "utils/guc_tables.h"
#include "utils/inval.h"
}

namespace pgp::pg {
namespace {

uint64_t changes_heard = 0;

void listen_for_changes() {
  CacheRegisterRelcacheCallback([](Datum, Oid) { ++changes_heard; }, 0);
  for (const SysCacheIdentifier catalog :
       {AMOPOPID, AUTHMEMROLEMEM, AUTHOID, CASTSOURCETARGET, COLLOID, DATABASEOID, ENUMOID,
        NAMESPACEOID, OPEROID, PROCOID, TSCONFIGMAP, TSDICTOID, TYPEOID}) {
    CacheRegisterSyscacheCallback(
        catalog, [](auto...) { ++changes_heard; }, 0);
  }
}

void add_settings(Hasher& hasher, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = GetConfigOption(name, false, false);
    hasher.add_text(value != nullptr ? value : "");
  }
}

void add_role(Hasher& hasher) {
  Oid role = InvalidOid;
  int restrictions = 0;
  GetUserIdAndSecContext(&role, &restrictions);
  hasher.add(role, restrictions);
}

void add_transactions(Hasher& hasher, const TransactionId* ids, size_t count) {
  hasher.add_text({reinterpret_cast<const char*>(ids), count * sizeof(TransactionId)});
}

}  // namespace

uint64_t catalog_changes() {
  static bool is_listening = false;
  if (!is_listening) listen_for_changes();
  is_listening = true;
  return changes_heard;
}

void add_format_settings(Hasher& hasher) {
  add_settings(hasher,
               {"array_nulls", "bytea_output", "DateStyle", "extra_float_digits", "IntervalStyle",
                "lc_time", "quote_all_identifiers", "TimeZone", "timezone_abbreviations"});
}

Digest planning_settings() {
  Hasher hasher;
  add_role(hasher);
  add_format_settings(hasher);
  add_settings(hasher, {"backslash_quote", "gin_fuzzy_search_limit", "row_security", "search_path",
                        "standard_conforming_strings", "transform_null_equals"});
  // The planner's settings are those that EXPLAIN (SETTINGS) shows.
  int count = 0;
  config_generic** changed = get_explain_guc_options(&count);
  for (int i = 0; i < count; ++i) {
    hasher.add_text(changed[i]->name);
    add_settings(hasher, {changed[i]->name});
  }
  pfree(static_cast<void*>(changed));
  return hasher.digest();
}

void add_snapshot(Hasher& hasher) {
  const SnapshotData& snapshot = *GetActiveSnapshot();
  hasher.add(snapshot.xmin, snapshot.xmax, snapshot.curcid);
  add_transactions(hasher, snapshot.xip, snapshot.xcnt);
  // A standby lists all running transactions here.
  if (snapshot.takenDuringRecovery) add_transactions(hasher, snapshot.subxip, snapshot.subxcnt);
}

Digest this_moment() {
  Hasher hasher;
  hasher.add(GetCurrentTransactionStartTimestamp(), GetCurrentStatementStartTimestamp(),
             catalog_changes(), GetOuterUserId());
  add_snapshot(hasher);
  add_role(hasher);
  // The state that a parallel worker is sent has every setting that is not at its default, custom
  // ones too.
  const size_t size = EstimateGUCStateSpace();
  char* settings = static_cast<char*>(palloc0(size));
  SerializeGUCState(size, settings);
  hasher.add_text({settings, size});
  pfree(settings);
  return hasher.digest();
}

}  // namespace pgp::pg
