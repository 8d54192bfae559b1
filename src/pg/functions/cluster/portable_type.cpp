#include "pg/functions/cluster/portable_type.h"

#include "pg/functions/match/numbers.h"

extern "C" {
#include "access/htup_details.h"
#include "utils/syscache.h"
}

namespace pgp::pg {

std::string portable_name(const ValueType& type) {
  if (const std::optional<ValueType> element = type.element()) {
    return portable_name(*element) + "[]";
  }
  if (is_pgvector(type)) return "real[]";
  if (type.category() == TYPCATEGORY_STRING) return "pg_catalog.text";
  return guarded([&] {
    HeapTuple tuple = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type.oid));
    if (tuple == nullptr) elog(ERROR, "cache lookup failed for type %u", type.oid);
    const auto* row = reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple));
    return quote_qualified_identifier(get_namespace_name(row->typnamespace), NameStr(row->typname));
  });
}

bool is_pgvector(const ValueType& type) {
  const std::optional<NumberColumn> numbers = NumberColumn::of(type);
  return numbers && !numbers->is_scalar() && !type.element();
}

}  // namespace pgp::pg
