// pg_patterns_shard_params. Only a shard knows the types of a table expression's parameters, so it
// reads them in the caller's styles and writes them again in a form that its own cannot misread.
#include "pg/base/scratch.h"
#include "pg/call/result_set.h"
#include "pg/functions/shards/styles.h"
#include "pg/query/query_parser.h"

namespace pgp::pg {
namespace {

Datum to_neutral(Oid oid, Datum written, const Styles& callers) {
  const ValueType type = ValueType::of(oid, InvalidOid);
  const Datum value = [&] {
    const StyleScope scope(callers, type);
    return guarded([&] {
      Oid input = InvalidOid;
      Oid detail = InvalidOid;
      getTypeInputInfo(type.oid, &input, &detail);
      return OidInputFunctionCall(input, TextDatumGetCString(written), detail, -1);
    });
  }();
  const StyleScope scope(literal_styles(), type);
  return guarded([&] {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type.oid, &output, &is_varlena);
    return CStringGetTextDatum(OidOutputFunctionCall(output, value));
  });
}

}  // namespace

PGP_EXPORT(pgp_shard_params) {
  Datum result = 0;
  entry_point([&] {
    const Datum params = PG_GETARG_DATUM(1);
    const std::span<const Oid> types =
        parameter_types({"table_expr", varlena_bytes(PG_GETARG_DATUM(0)), params});
    Styles callers;
    ArrayView(PG_GETARG_DATUM(2)).for_each(kTextStorage, [&](Datum style, bool is_null) {
      callers.push_back(is_null ? "" : varlena_bytes(style));
    });
    ArrayBuildState* converted =
        guarded([] { return initArrayResult(TEXTOID, CurrentMemoryContext, false); });
    ArrayView(params).for_each(kTextStorage, [&](Datum written, bool is_null) {
      guarded([] { CHECK_FOR_INTERRUPTS(); });
      const size_t index = converted->nelems;
      if (index == types.size()) return;
      const bool is_unused = is_null || types[index] == InvalidOid;
      const Datum value = is_unused ? 0 : to_neutral(types[index], written, callers);
      guarded([&] { accumArrayResult(converted, value, is_unused, TEXTOID, converted->mcontext); });
    });
    result = guarded([&] { return makeArrayResult(converted, CurrentMemoryContext); });
  });
  return result;
}

}  // namespace pgp::pg
