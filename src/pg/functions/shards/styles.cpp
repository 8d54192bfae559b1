#include "pg/functions/shards/styles.h"

#include <algorithm>
#include <array>
#include <exception>
#include <string>

#include "pg/base/scratch.h"
#include "pg/call/result_set.h"
#include "pg/query/query_parser.h"

extern "C" {
#include "utils/guc.h"
}

namespace pgp::pg {
namespace {

struct Style {
  const char* setting;
  const char* neutral;
};

constexpr std::array kStyles{Style{"DateStyle", "ISO, MDY"},
                             Style{"TimeZone", "GMT"},
                             Style{"timezone_abbreviations", "Default"},
                             Style{"IntervalStyle", "postgres"},
                             Style{"extra_float_digits", "1"},
                             Style{"bytea_output", "hex"},
                             Style{"array_nulls", "on"},
                             Style{"lc_monetary", "C"}};
constexpr size_t kCurrency = kStyles.size() - 1;

const char* value_of(const Style& style) {
  return guarded([&] { return GetConfigOption(style.setting, false, false); });
}

// How many of the styles, from the first, may change the text of such a value. A shard need not
// have the caller's time zone to mine integers, nor its locale to mine dates.
size_t styles_that_matter(const ValueType& type) {
  if (const std::optional<ValueType> element = type.element()) {
    return std::max(styles_that_matter(*element), kCurrency);
  }
  const char category = type.category();
  if (type.is_integer() || type.oid == NUMERICOID || type.oid == UUIDOID ||
      category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM ||
      category == TYPCATEGORY_BOOLEAN) {
    return 0;
  }
  const bool may_hold_money = type.oid == MONEYOID || category == TYPCATEGORY_COMPOSITE ||
                              category == TYPCATEGORY_PSEUDOTYPE ||
                              (category == TYPCATEGORY_RANGE && type.oid >= FirstNormalObjectId);
  return may_hold_money ? kStyles.size() : kCurrency;
}

// Only a shard knows the types of a table expression's parameters, so it reads them in the caller's
// styles and writes them again in a form that its own cannot misread.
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

Styles current_styles() {
  Styles styles;
  for (const Style& style : kStyles) styles.push_back(value_of(style));
  return styles;
}

Styles neutral_styles() {
  Styles styles;
  for (const Style& style : kStyles) styles.push_back(style.neutral);
  return styles;
}

Styles literal_styles() {
  Styles styles;
  for (size_t i = 0; i < kCurrency; ++i) styles.push_back(kStyles[i].neutral);
  return styles;
}

// If the constructor throws, the transaction's abort takes the settings back.
StyleScope::StyleScope(const Styles& styles, const ValueType& type)
    : nest_level_(NewGUCNestLevel()) {
  const size_t count = std::min(styles.size(), styles_that_matter(type));
  for (size_t i = 0; i < count; ++i) {
    if (styles[i] == value_of(kStyles[i])) continue;
    const std::string value(styles[i]);
    guarded([&] {
      set_config_option(kStyles[i].setting, value.c_str(), PGC_USERSET, PGC_S_SESSION,
                        GUC_ACTION_SAVE, true, ERROR, false);
    });
  }
}

StyleScope::~StyleScope() { AtEOXact_GUC(std::uncaught_exceptions() == 0, nest_level_); }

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
