#include "pg/functions/shards/styles.h"

#include <algorithm>
#include <array>
#include <exception>
#include <string>

#include "pg/base/guard.h"

extern "C" {
#include "access/transam.h"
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

}  // namespace pgp::pg
