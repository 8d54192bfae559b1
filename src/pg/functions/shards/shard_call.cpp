#include "pg/functions/shards/shard_call.h"

#include "pg/base/guard.h"
#include "pg/functions/shards/styles.h"
#include "pg/types/numbers.h"

extern "C" {
#include "access/htup_details.h"
#include "utils/syscache.h"
}

namespace pgp::pg {

std::string passed_on(const Arguments& arguments, const std::vector<std::string_view>& names) {
  const Styles styles = literal_styles();
  std::string list;
  for (const std::string_view name : names) {
    list += concat(list.empty() ? "" : ", ", name, " => ");
    if (const std::optional<Datum> value = arguments.datum(name)) {
      const ValueType type = ValueType::of(arguments.type(name), InvalidOid);
      const StyleScope scope(styles, type);
      list += concat(literal_of(TextCast(type)(*value)), "::", portable_name(type));
    } else {
      list += "NULL";
    }
  }
  return list;
}

std::string passed_to(const Declaration& callee, const Arguments& arguments) {
  std::vector<std::string_view> names;
  for (const Argument& argument : callee.arguments) {
    if (argument.name == kParams.name || argument.role == TableRole::kOther) continue;
    if (arguments.position(argument) >= 0) names.push_back(argument);
  }
  return passed_on(arguments, names);
}

// The literal reads the same under either value of standard_conforming_strings.
std::string literal_of(std::string_view text) {
  const std::string terminated(text);
  return guarded([&] { return quote_literal_cstr(terminated.c_str()); });
}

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
