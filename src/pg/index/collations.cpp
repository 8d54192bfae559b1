#include "pg/index/collations.h"

#include "pg/query/digest.h"
#include "pg/types/array_view.h"

extern "C" {
#include "catalog/pg_collation.h"
#include "utils/pg_locale.h"
#include "utils/syscache.h"
}

namespace pgp::pg {
namespace {

#if PG_VERSION_NUM >= 170000
constexpr AttrNumber kIcuLocale = Anum_pg_collation_colllocale;
#else
constexpr AttrNumber kIcuLocale = Anum_pg_collation_colliculocale;
#endif

bool follows_icu(Relation relation, int column) {
  const Oid collation = relation->rd_indcollation[column];
  return collation != InvalidOid && !get_collation_isdeterministic(collation);
}

// A text column of the collation's catalog row; empty for NULL.
const char* field_of(Oid collation, AttrNumber field) {
  HeapTuple row = SearchSysCache1(COLLOID, ObjectIdGetDatum(collation));
  if (row == nullptr) elog(ERROR, "cache lookup failed for collation %u", collation);
  bool is_null = false;
  const Datum value = SysCacheGetAttr(COLLOID, row, field, &is_null);
  const char* contents = is_null ? "" : TextDatumGetCString(value);
  ReleaseSysCache(row);
  return contents;
}

std::string_view actual_version(Oid collation) {
  return get_collation_actual_version(COLLPROVIDER_ICU, field_of(collation, kIcuLocale));
}

}  // namespace

CollationMark collation_mark(Relation relation) {
  Hasher hasher;
  bool has_any = false;
  for (int column = 1; column < IndexRelationGetNumberOfKeyAttributes(relation); ++column) {
    if (!follows_icu(relation, column)) continue;
    has_any = true;
    hasher.add_text(field_of(relation->rd_indcollation[column], kIcuLocale));
    hasher.add_text(actual_version(relation->rd_indcollation[column]));
  }
  if (!has_any) return 0;
  const Digest digest = hasher.digest();
  return load_unaligned<CollationMark>(reinterpret_cast<const char*>(&digest)) | 1;
}

// The catalog's version alone would not do, since REFRESH VERSION sets it without a REINDEX.
bool has_current_keys(Relation relation, int column) {
  if (!follows_icu(relation, column)) return true;
  const Oid collation = relation->rd_indcollation[column];
  return actual_version(collation) == field_of(collation, Anum_pg_collation_collversion) &&
         read_meta(relation).collations == collation_mark(relation);
}

void prepare_for_new_keys(Relation relation) {
  const CollationMark own = collation_mark(relation);
  if (own == 0) return;
  const CollationMark stored = read_meta(relation).collations;
  if (stored != 0 && stored != own) clear_collation_mark(relation);
}

}  // namespace pgp::pg
