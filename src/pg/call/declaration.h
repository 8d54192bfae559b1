// Each function that takes a table expression is declared once, in a Declaration, and each argument
// once for all functions that take it. Arguments applies the defaults and checks the ranges, the
// planner's support function finds the inputs and the row estimate here, and test_declarations.py
// holds the SQL in control/ to the same declarations.
#pragma once

#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "pg/base/api.h"

namespace pgp::pg {

// The values that a number may have, and the words of the error for any other.
struct ValueRange {
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
  const char* rule = nullptr;  // completes "must ...", unless that is "be at least <least>"
  const char* hint = "Pass NULL to get its default.";
};

// The role of a table expression. The main one is searched or mined; a remote one runs on shards.
enum class TableRole { kNone, kMain, kOther, kRemote };

inline constexpr std::string_view kRequired;

struct Argument {
  constexpr operator std::string_view() const { return name; }
  constexpr Argument with_default(std::string_view value) const {
    return {name, type, value, role, range};
  }
  std::optional<double> default_number() const;
  bool is_read_here() const { return role == TableRole::kMain || role == TableRole::kOther; }

  std::string_view name;
  Oid type;
  std::string_view default_value = "NULL";  // without quotes, or kRequired
  TableRole role = TableRole::kNone;
  ValueRange range{};
};

// An argument for which Arguments::operator[] gives a C++ value. Integers count from 1 by default.
template <Oid kType>
struct TypedArgument : Argument {
  constexpr explicit TypedArgument(std::string_view sql_name, std::string_view value = "NULL",
                                   ValueRange allowed = {kType == FLOAT8OID ? -HUGE_VAL : 1})
      : Argument{sql_name, kType, value, TableRole::kNone, allowed} {}
};
using BoolArgument = TypedArgument<BOOLOID>;
using IntArgument = TypedArgument<INT4OID>;
using BigintArgument = TypedArgument<INT8OID>;
using Float8Argument = TypedArgument<FLOAT8OID>;

// A text that names one of a few values, in any letter case. The first is the default.
template <class Value>
struct OptionArgument : Argument {
  OptionArgument(std::string_view sql_name, std::vector<std::pair<std::string_view, Value>> named)
      : Argument{sql_name, TEXTOID, named[0].first}, options(std::move(named)) {}

  std::vector<std::pair<std::string_view, Value>> options;
};

constexpr Argument table_argument(std::string_view name, TableRole role = TableRole::kOther) {
  return {name, TEXTOID, kRequired, role};
}

inline constexpr Argument kTableExpr = table_argument("table_expr", TableRole::kMain);
inline constexpr Argument kParams{"params", TEXTARRAYOID};
inline constexpr Argument kPattern{"pattern", FLOAT8ARRAYOID, kRequired};
inline constexpr BigintArgument kK{"k"};
inline constexpr Float8Argument kMaxDistance{"max_distance"};

class PlannedCall;
using RowEstimate = std::optional<double>;

inline RowEstimate scaled(RowEstimate rows, double factor) { return rows ? *rows * factor : rows; }

// Whether <name>_as exists too. Its first argument, id_type, gives the type of the id columns.
enum class Twin { kNo, kYes };

struct Declaration {
  // -1 if the function has no such argument.
  int position(std::string_view argument) const;

  std::string name;
  std::vector<Argument> arguments;
  std::string columns;
  // Without an estimate the planner assumes ROWS, by default 1000.
  RowEstimate (*rows)(const PlannedCall&) = nullptr;
  Twin twin = Twin::kNo;
  std::string attributes = "STABLE PARALLEL RESTRICTED SUPPORT pg_patterns_row_estimate";
};

// PGP_FUNCTION calls this when the library is loaded.
bool declare_function(std::string_view symbol, Declaration function);
// Null if there is none. A function and its twin share a C symbol.
const Declaration* find_declaration(std::string_view symbol, size_t argument_count);
// The same for a function in the catalog.
const Declaration* declaration_of(Oid function);

// The cluster_ function that answers as `plain` does, on all shards together.
Declaration on_shards(Declaration plain);

// What the planner knows of a call's arguments, for Declaration::rows. See planner_support.cpp.
class PlannedCall {
 public:
  PlannedCall(const Declaration& function, PlannerInfo* root, const FuncExpr& call)
      : function_(function), root_(root), call_(call) {}

  // Empty for NULL, and for a value that is not known before the query runs.
  std::optional<Datum> constant(std::string_view argument) const;
  bool is_null(std::string_view argument) const;
  // An int or a bigint: constant(), or else the default.
  RowEstimate integer(std::string_view argument) const;

  // These plan a table expression, and count its rows, its baskets, its sequences or series, or the
  // points of its series.
  RowEstimate rows(std::string_view input) const;
  RowEstimate baskets(std::string_view input) const;
  RowEstimate sequences(std::string_view input) const;
  RowEstimate points(std::string_view input) const;
  // `k`, or the rows of `input` if those are fewer.
  double at_most(double k, std::string_view input) const;

 private:
  // Null unless the argument is known before the query runs.
  const Const* folded(std::string_view argument) const;

  const Declaration& function_;
  PlannerInfo* root_;
  const FuncExpr& call_;
};

}  // namespace pgp::pg
