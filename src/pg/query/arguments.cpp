#include "pg/query/arguments.h"

#include <algorithm>
#include <cmath>

#include "pg/base/guard.h"
#include "pg/types/array_view.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/syscache.h"
}

namespace pgp::pg {

Arguments::Arguments(FunctionCallInfo fcinfo) : fcinfo_(fcinfo) {
  function_name_ = guarded([&] {
    HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
    if (tuple == nullptr) throw Error(ErrorCode::kInvalidArgument, "the function was dropped");
    Oid* types = nullptr;
    char** names = nullptr;
    char* modes = nullptr;
    // The inputs come first in all of our declarations.
    get_func_arg_info(tuple, &types, &names, &modes);
    if (names != nullptr) names_ = {names, static_cast<size_t>(fcinfo->nargs)};
    declared_types_ = types;
    return NameStr(reinterpret_cast<Form_pg_proc>(GETSTRUCT(tuple))->proname);
  });
}

int Arguments::position(std::string_view name) const {
  const auto found = std::find(names_.begin(), names_.end(), name);
  return found == names_.end() ? -1 : static_cast<int>(found - names_.begin());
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

std::optional<bool> Arguments::boolean(std::string_view name) const {
  const auto value = datum(name);
  if (!value) return std::nullopt;
  return DatumGetBool(*value);
}

std::optional<double> Arguments::number(std::string_view name) const {
  const auto value = datum(name);
  if (!value) return std::nullopt;
  const double number = DatumGetFloat8(*value);
  if (std::isnan(number)) {
    throw invalid_argument(name, "be a number", number, "Pass NULL to leave it out.");
  }
  return number;
}

std::optional<uint64_t> Arguments::positive(std::string_view name) const {
  const auto value = datum(name);
  if (!value) return std::nullopt;
  const int64_t number =
      declared_types_[position(name)] == INT8OID ? DatumGetInt64(*value) : DatumGetInt32(*value);
  if (number < 1) {
    throw invalid_argument(name, "be at least 1", number, "Pass NULL to get its default.");
  }
  return number;
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  const auto value = datum(name);
  if (!value) return std::nullopt;
  return std::string(varlena_bytes(*value));
}

std::optional<std::vector<std::optional<std::string>>> Arguments::nullable_texts(
    std::string_view name) const {
  const auto value = datum(name);
  if (!value) return std::nullopt;
  std::vector<std::optional<std::string>> elements;
  const ArrayView array(*value);
  // An array of NULLs is tiny, however long.
  if (const auto budget = BudgetScope::current())
    budget->require(array.size() * sizeof(elements[0]));
  elements.reserve(array.size());
  array.for_each(kTextStorage, [&](Datum element, bool is_null) {
    elements.emplace_back();
    if (!is_null) elements.back() = varlena_bytes(element);
  });
  return elements;
}

std::optional<std::vector<std::string>> Arguments::texts(std::string_view name) const {
  auto nullable = nullable_texts(name);
  if (!nullable) return std::nullopt;
  std::vector<std::string> elements;
  for (std::optional<std::string>& element : *nullable) {
    if (!element) {
      throw Error(ErrorCode::kInvalidArgument, concat(name, " must not contain NULL"),
                  "Remove it with array_remove(..., NULL).");
    }
    elements.push_back(std::move(*element));
  }
  return elements;
}

std::optional<size_t> Arguments::option_index(std::string_view name,
                                              std::span<const std::string_view> names) const {
  const auto given = text(name);
  if (!given) return std::nullopt;
  std::string lowered = *given;
  for (char& letter : lowered) letter = static_cast<char>(pg_ascii_tolower(letter));
  const auto found = std::find(names.begin(), names.end(), lowered);
  if (found != names.end()) return found - names.begin();

  std::string choices;
  for (const std::string_view choice : names) {
    choices += concat(choices.empty() ? "" : ", ", choice);
  }
  throw Error(ErrorCode::kInvalidArgument, concat("unknown ", name, " ", pg::quoted(*given)),
              concat("Choose one of: ", choices, "."));
}

std::string quoted(std::string_view text) {
  constexpr size_t kLongest = 100;
  if (text.size() <= kLongest) return concat('"', text, '"');
  return concat('"', text.substr(0, pg_mbcliplen(text.data(), text.size(), kLongest)), "...\"");
}

}  // namespace pgp::pg
