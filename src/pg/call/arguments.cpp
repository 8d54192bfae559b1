#include "pg/call/arguments.h"

#include <algorithm>

#include "pg/types/array_view.h"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace pgp::pg {

Arguments::Arguments(FunctionCallInfo fcinfo, const Declaration& function)
    : fcinfo_(fcinfo), function_(function) {
  const char* name = guarded([&] { return get_func_name(fcinfo->flinfo->fn_oid); });
  if (name == nullptr) throw Error(ErrorCode::kInvalidArgument, "the function was dropped");
  function_name_ = name;
}

Argument Arguments::declared(const Argument& argument) const {
  const int index = position(argument);
  return index < 0 ? argument : function_.arguments[index];
}

Oid Arguments::type(std::string_view name) const {
  const int index = position(name);
  if (index < 0) return InvalidOid;
  return guarded([&] { return get_fn_expr_argtype(fcinfo_->flinfo, index); });
}

std::optional<Datum> Arguments::datum(std::string_view name) const {
  const int index = position(name);
  if (index < 0 || fcinfo_->args[index].isnull) return std::nullopt;
  return fcinfo_->args[index].value;
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  const auto value = datum(name);
  if (!value) return std::nullopt;
  return std::string(varlena_bytes(*value));
}

std::optional<std::vector<std::string>> Arguments::texts(std::string_view name) const {
  const auto value = datum(name);
  if (!value) return std::nullopt;
  const ArrayView array(*value);
  // Each element becomes a string here, and then a value of the items' type.
  const size_t bytes = array.size() * (sizeof(std::string) + sizeof(Datum));
  if (const auto budget = BudgetScope::current()) budget->require(bytes);
  std::vector<std::string> elements;
  elements.reserve(array.size());
  array.for_each(kTextStorage, [&](Datum text, bool is_null) {
    if (is_null) {
      throw Error(ErrorCode::kInvalidArgument, concat(name, " must not contain NULL"),
                  "Remove it with array_remove(..., NULL).");
    }
    elements.emplace_back(varlena_bytes(text));
  });
  return elements;
}

bool Arguments::operator[](const BoolArgument& argument) const {
  const auto value = datum(argument);
  return value ? DatumGetBool(*value) : declared(argument).default_value == "true";
}

template <class Number>
std::optional<Number> Arguments::number(const Argument& argument) const {
  const Argument own = declared(argument);
  const auto [least, most, rule, hint] = own.range;
  const auto value = datum(own);
  if (!value && own.default_value != kRequired) return own.default_number();
  if (!value) throw Error(ErrorCode::kNullArgument, concat(own.name, " must not be NULL"), hint);
  const Number given = own.type == FLOAT8OID ? static_cast<Number>(DatumGetFloat8(*value))
                       : own.type == INT8OID ? DatumGetInt64(*value)
                                             : DatumGetInt32(*value);
  if (given >= least && given <= most) return given;
  if (std::isnan(given))
    throw invalid_argument(own, "be a number", given, "Pass NULL to leave it out.");
  throw invalid_argument(own, rule != nullptr ? rule : concat("be at least ", least), given, hint);
}

std::optional<double> Arguments::operator[](const Float8Argument& argument) const {
  return number<double>(argument);
}
std::optional<uint64_t> Arguments::operator[](const IntArgument& argument) const {
  return number<int64_t>(argument);
}
std::optional<uint64_t> Arguments::operator[](const BigintArgument& argument) const {
  return number<int64_t>(argument);
}

size_t Arguments::option_index(const Argument& argument, std::span<const std::string> names) const {
  const std::string given = text(argument).value_or(std::string(declared(argument).default_value));
  std::string lowered = given;
  for (char& letter : lowered) letter = static_cast<char>(pg_ascii_tolower(letter));
  const auto found = std::ranges::find(names, lowered);
  if (found != names.end()) return found - names.begin();
  throw Error(ErrorCode::kInvalidArgument,
              concat("unknown ", argument.name, " ", pg::quoted(given)),
              concat("Choose one of: ", comma_list(names), "."));
}

std::string quoted(std::string_view text) {
  constexpr size_t kLongest = 100;
  if (text.size() <= kLongest) return concat('"', text, '"');
  return concat('"', text.substr(0, pg_mbcliplen(text.data(), text.size(), kLongest)), "...\"");
}

}  // namespace pgp::pg
