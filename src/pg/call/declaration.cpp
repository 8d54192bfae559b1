#include "pg/call/declaration.h"

#include <algorithm>
#include <map>

#include "pg/call/result_set.h"

namespace pgp::pg {
namespace {

// By C symbol and number of arguments.
std::map<std::pair<std::string_view, size_t>, Declaration>& declarations() {
  static std::map<std::pair<std::string_view, size_t>, Declaration> all;
  return all;
}

std::string sql_of(const Argument& argument) {
  const std::string_view value = argument.default_value;
  const char* quote = argument.type == TEXTOID && value != "NULL" ? "'" : "";
  return concat(argument.name, " ", guarded([&] { return format_type_be(argument.type); }),
                value == kRequired ? "" : concat(" DEFAULT ", quote, value, quote));
}

}  // namespace

std::optional<double> Argument::default_number() const {
  if (default_value == kRequired || default_value == "NULL") return std::nullopt;
  return std::stod(std::string(default_value));
}

int Declaration::position(std::string_view argument) const {
  const auto found = std::ranges::find(arguments, argument, &Argument::name);
  return found == arguments.end() ? -1 : static_cast<int>(found - arguments.begin());
}

bool declare_function(std::string_view symbol, Declaration function) {
  declarations()[{symbol, function.arguments.size()}] = function;
  if (std::exchange(function.twin, Twin::kNo) == Twin::kNo) return true;
  function.name += "_as";
  function.arguments.insert(function.arguments.begin(), {"id_type", ANYELEMENTOID, kRequired});
  constexpr std::string_view kId = "id bigint";
  for (size_t at = 0; (at = function.columns.find(kId)) != std::string::npos;) {
    function.columns.replace(at, kId.size(), "id anyelement");
  }
  return declare_function(symbol, std::move(function));
}

const Declaration* find_declaration(std::string_view symbol, size_t argument_count) {
  const auto found = declarations().find({symbol, argument_count});
  return found == declarations().end() ? nullptr : &found->second;
}

const Declaration* declaration_of(Oid function) {
  return guarded([&]() -> const Declaration* {
    HeapTuple row = function >= FirstNormalObjectId ? catalog_row(PROCOID, function) : nullptr;
    if (row == nullptr) return nullptr;
    return find_declaration(symbol_of(row), fields_in<FormData_pg_proc>(row).pronargs);
  });
}

Declaration on_shards(Declaration plain) {
  plain.name.insert(0, "cluster_");
  plain.arguments[plain.position(kTableExpr)].role = TableRole::kRemote;
  plain.arguments.insert(plain.arguments.begin(), {"cluster", TEXTOID, kRequired});
  plain.twin = Twin::kNo;
  // A table expression that runs here needs STABLE, which gives it the caller's snapshot.
  const bool reads_here =
      std::ranges::count(plain.arguments, TableRole::kOther, &Argument::role) > 0;
  plain.attributes = concat(reads_here ? "STABLE " : "",
                            "SUPPORT pg_patterns_row_estimate SET pg_patterns.device = cpu");
  return plain;
}

// A line for each declaration, from which test_declarations.py writes its SQL.
PGP_EXPORT(pgp_declarations) {
  Datum result = 0;
  entry_point([&] {
    std::string lines;
    for (const auto& [key, function] : declarations()) {
      std::vector<std::string> arguments;
      for (const Argument& argument : function.arguments) arguments.push_back(sql_of(argument));
      lines += concat(function.name, "|", comma_list(arguments), "|", function.columns, "|",
                      key.first, "|", function.attributes, "\n");
    }
    result = text_datum(lines);
  });
  return result;
}

}  // namespace pgp::pg
