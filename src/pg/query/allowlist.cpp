#include "pg/query/allowlist.h"

#include <algorithm>
#include <array>
#include <string_view>

extern "C" {
#include "utils/catcache.h"
}

namespace pgp::pg {
namespace {

// None of these names a catalog object, as oid and regconfig do. So a built-in immutable function
// that takes only these has nothing to look up.
constexpr std::array kPlainTypes = {
    BOOLOID,    INT2OID,   INT4OID,      INT8OID,      FLOAT4OID,   FLOAT8OID,  NUMERICOID,
    TEXTOID,    NAMEOID,   VARCHAROID,   BPCHAROID,    CHAROID,     BYTEAOID,   UUIDOID,
    BITOID,     VARBITOID, INTERVALOID,  JSONOID,      JSONBOID,    INETOID,    CIDROID,
    MACADDROID, POINTOID,  BOXOID,       CIRCLEOID,    POLYGONOID,  TSQUERYOID, TSVECTOROID,
    UNKNOWNOID, PG_LSNOID, INT4RANGEOID, INT8RANGEOID, NUMRANGEOID, INTERNALOID};
constexpr std::array kClockTypes = {DATEOID,      TIMEOID,    TIMESTAMPOID, TIMESTAMPTZOID,
                                    DATERANGEOID, TSRANGEOID, TSTZRANGEOID};

// Built-in stable functions, by how their C names start, that follow only the format settings when
// they are given known types.
constexpr std::array<std::string_view, 9> kFormattingFunctions = {
    "date_",       "timestamp_",    "timestamptz_",
    "extract_",    "in_range_",     "text_concat",
    "text_format", "array_to_text", "generate_series_timestamptz"};

template <class Values, class Value>
bool contains(const Values& values, const Value& value) {
  return std::ranges::find(values, value) != values.end();
}

bool belongs_to_pgvector(HeapTuple function) {
  if (fields_in<FormData_pg_proc>(function).prolang != ClanguageId) return false;
  const std::string_view path = text_field(PROCOID, function, Anum_pg_proc_probin);
  return path.substr(path.rfind('/') + 1) == "vector";
}

bool belongs_to_pgvector(Oid function) {
  HeapTuple row = catalog_row(PROCOID, function);
  return row != nullptr && belongs_to_pgvector(row);
}

// Some immutable functions read a time zone's abbreviation from a text, or quote a name.
bool interprets_text(const FormData_pg_proc& function) {
  const Oid* first = function.proargtypes.values;
  return function.prorettype != BOOLOID &&
         std::count(first, first + function.pronargs, TEXTOID) > 0;
}

void add_labels(Hasher& hasher, Oid type) {
  CatCList* labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
  for (int i = 0; i < labels->n_members; ++i) add_catalog_row(hasher, &labels->members[i]->tuple);
  ReleaseSysCacheList(labels);
}

}  // namespace

Follows what_function_follows(HeapTuple function) {
  const FormData_pg_proc& form = fields_in<FormData_pg_proc>(function);
  const bool is_immutable = form.provolatile == PROVOLATILE_IMMUTABLE;
  if (form.oid >= FirstUnpinnedObjectId) {
    return is_immutable && belongs_to_pgvector(function) ? Follows::kNothing : Follows::kAnything;
  }
  if (is_immutable) return interprets_text(form) ? Follows::kFormatSettings : Follows::kNothing;
  const std::string_view name = text_field(PROCOID, function, Anum_pg_proc_prosrc);
  const auto starts_name = [&](std::string_view start) { return name.starts_with(start); };
  return form.provolatile == PROVOLATILE_STABLE &&
                 std::ranges::any_of(kFormattingFunctions, starts_name)
             ? Follows::kFormatSettings
             : Follows::kAnything;
}

bool is_known_type(Oid type, Hasher& definitions) {
  if (contains(kPlainTypes, type) || contains(kClockTypes, type)) return true;
  HeapTuple row = catalog_row(TYPEOID, type);
  if (row == nullptr) return false;
  const FormData_pg_type& form = fields_in<FormData_pg_type>(row);
  if (form.typtype == TYPTYPE_DOMAIN) return is_known_type(form.typbasetype, definitions);
  if (IsTrueArrayType(&form)) return is_known_type(form.typelem, definitions);
  add_catalog_row(definitions, row);
  if (form.typtype != TYPTYPE_ENUM) return belongs_to_pgvector(form.typinput);
  add_labels(definitions, type);
  return true;
}

bool input_follows_clock(Oid type) {
  const Oid base = getBaseType(type);
  const Oid element = get_element_type(base);
  return element != InvalidOid ? input_follows_clock(element) : contains(kClockTypes, base);
}

void add_catalog_row(Hasher& hasher, const HeapTupleData* row) {
  const size_t header = row->t_data->t_hoff;
  hasher.add(HeapTupleHeaderGetRawXmin(row->t_data));
  hasher.add_text({reinterpret_cast<const char*>(row->t_data) + header, row->t_len - header});
}

}  // namespace pgp::pg
