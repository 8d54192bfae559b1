#include "pg/functions/match/columns.h"

#include <set>
#include <utility>

#include "pg/reader/feature_writer.h"
#include "pg/types/numbers.h"
#include "pg/types/value_order.h"

namespace pgp::pg {
namespace {

bool is_nominal(const ValueType& type) {
  const char category = type.category();
  return (category == TYPCATEGORY_STRING || category == TYPCATEGORY_BOOLEAN ||
          category == TYPCATEGORY_ENUM || type.oid == UUIDOID) &&
         has_equality(type);
}

Error unusable_feature(const TableExpr& table, size_t index, const match::MetricInfo& metric) {
  const ValueType& type = table.columns()[index].type;
  const char category = type.category();
  std::string hint = "Cast it to a number or to an array of numbers, or leave it out.";
  if (category == TYPCATEGORY_DATETIME || category == TYPCATEGORY_TIMESPAN) {
    hint = "Turn it into a number with extract(epoch FROM ...).";
  } else if (const std::string name = type.name(); name.ends_with("sparsevec")) {
    // The name has its schema in front if the search path does not find it.
    hint = concat("Cast it with ::", name.substr(0, name.rfind("sparsevec")), "vector.");
  } else if (type.oid == JSONOID || type.oid == JSONBOID) {
    hint = "For an array of numbers, select translate(...::text, '[]', '{}')::float8[].";
  } else if (bit_column_of(type) && type.oid != BOOLOID) {
    hint = "To compare its bits, pass metric => 'hamming' or 'jaccard'.";
  } else if (is_nominal(type)) {
    hint =
        concat("The metric ", metric.name, " takes only numbers. The knn functions take nominal ",
               "columns under mixed_euclidean and gower.");
    if (category == TYPCATEGORY_STRING) {
      hint += " For text such as [1,2,3], select translate(..., '[]', '{}')::float8[].";
    }
  }
  return table.wrong_column_type(
      index,
      metric.is_mixed
          ? "a number, an array of numbers, a vector, text, a boolean, an enum or a uuid"
          : "a number, an array of numbers or a vector",
      std::move(hint));
}

Error no_bits(const TableExpr& table, size_t index, const match::MetricInfo& metric) {
  const ValueType& type = table.columns()[index].type;
  const std::optional<ValueType> element = type.element();
  std::string hint = "Turn it into a boolean with a comparison, or leave it out.";
  if (type.oid == INT8OID) {
    hint = "Cast a hash with ::bit(64).";
  } else if (type.is_integer()) {
    hint = "Cast a hash with ::bigint::bit(64), or with ::int::bit(32) if it has only 32 bits.";
  } else if (type.oid == NUMERICOID) {
    hint =
        "For a hash of 64 bits, select ((... + 9223372036854775808) % 18446744073709551616 - "
        "9223372036854775808)::bigint::bit(64). Turn a quantity into a boolean with a comparison.";
  } else if (element && element->is_integer()) {
    hint =
        "For a set of item ids, select ARRAY(SELECT i = ANY (...) FROM generate_series(0, n) i), "
        "where n is the largest id of all rows. Only an array of zeros and ones can be cast, "
        "with ::int[]::boolean[].";
  } else if (element && !NumberColumn::of(type) && !bit_column_of(*element)) {
    hint =
        "For a set of items, select ARRAY(SELECT item = ANY (...) FROM items ORDER BY item), "
        "where the table items lists each of them.";
  } else if (NumberColumn::of(type) && type.category() != TYPCATEGORY_NUMERIC) {
    hint = "For the signs of its numbers, select ARRAY(SELECT x > 0 FROM unnest(...::real[]) x).";
  } else if (type.category() == TYPCATEGORY_STRING) {
    hint =
        "Cast zeros and ones with ::varbit. For hexadecimal digits, select decode(lpad(..., 16, "
        "'0'), "
        "'hex'), where 16 is the number of digits in a whole hash.";
  } else if (type.oid == UUIDOID) {
    hint = "Select uuid_send(...).";
  }
  return table.wrong_column_type(
      index, concat("bit, varbit, bytea, boolean or boolean[] under the metric ", metric.name),
      std::move(hint));
}

std::vector<std::string> feature_names(const MatchColumns& columns) {
  std::vector<std::string> names;
  for (const Column& column :
       std::span(columns.source.columns()).subspan(columns.first_feature())) {
    names.push_back(column.name);
  }
  return names;
}

// Features count by position, so the same names in another order would be compared crosswise.
void check_feature_order(const MatchColumns& table, const MatchColumns& queries) {
  const std::vector<std::string> own = feature_names(table);
  const std::vector<std::string> other = feature_names(queries);
  if (own == other || own.size() != other.size()) return;
  const std::set distinct(own.begin(), own.end());
  if (distinct.size() < own.size() || distinct != std::set(other.begin(), other.end())) return;
  const auto [own_name, other_name] = std::ranges::mismatch(own, other);
  std::vector<std::string> identifiers;
  identifiers.reserve(own.size());
  for (const std::string& name : own) {
    identifiers.emplace_back(guarded([&] { return quote_identifier(name.c_str()); }));
  }
  throw Error(ErrorCode::kWrongColumns,
              concat(queries.source.argument(), " has the features of ", table.source.argument(),
                     " in another order, with ", pg::quoted(*other_name), " in the place of ",
                     pg::quoted(*own_name)),
              concat("Features count by position. Select them as ", comma_list(identifiers),
                     " in both, or rename them with AS if they are meant to cross."));
}

}  // namespace

bool interchange(const ValueType& left, const ValueType& right) {
  return left.oid == right.oid ||
         (left.category() == TYPCATEGORY_STRING && right.category() == TYPCATEGORY_STRING);
}

Converter::Converter(const ValueType& from, const ValueType& to) : to_(to) {
  if (from.oid != to.oid && !(from.is_text() && to.is_text())) text_of_.emplace(from);
}

Datum Converter::operator()(Datum value) const {
  return text_of_ ? to_.parse((*text_of_)(value), ErrorCode::kBadValue, "a row") : value;
}

IdType::IdType(const Arguments& arguments)
    : is_named_(arguments.position("id_type") >= 0),
      declared_(is_named_ ? arguments.type("id_type") : INT8OID),
      type_(ValueType::of(declared_, InvalidOid)) {}

IdType::IdType(const TableExpr& table)
    : is_named_(true),
      declared_(table.columns().empty() ? INT8OID : table.columns()[0].type.oid),
      type_(ValueType::of(declared_, InvalidOid)) {}

void IdType::check(const TableExpr& table) const {
  const ValueType& column = table.columns()[0].type;
  if (is_integer() ? !column.is_integer() : !interchange(column, type_)) {
    throw table.wrong_column_type(
        0, is_integer() ? "an integer id" : concat("an id of type ", type_.name()),
        is_named_ ? concat("Pass NULL::", column.name(), " as the first argument, or cast the id.")
                  : concat("Put the id first. For other ids, call the function's _as twin with ",
                           "NULL::", column.name(), " as its first argument."));
  }
  if (!has_sort_order(column)) {
    throw table.wrong_column_type(0, "an id of a type that can be sorted", "Cast the id to text.");
  }
}

Datum IdType::from_integer(int64_t id) const {
  if (type_.oid == INT8OID) return from_value(Int64GetDatum(id));
  if (type_.oid == INT4OID ? !std::in_range<int32>(id) : !std::in_range<int16>(id)) {
    throw Error(ErrorCode::kBadValue, concat("the id ", id, " does not fit type ", type_.name()),
                "Pass NULL::bigint as the first argument.");
  }
  return from_value(Int32GetDatum(static_cast<int32>(id)));
}

Datum IdType::from_value(Datum id) const {
  if (declared_ != type_.oid) {
    guarded([&] { domain_check(id, false, declared_, &domain_state_, context_); });
  }
  return id;
}

MatchColumns::MatchColumns(const TableExpr& table, const IdType& id_type, Outcome outcome_kind,
                           const match::MetricInfo& metric)
    : source(table), outcome(outcome_kind), are_bits(metric.takes_bits()) {
  for (const Column& column : table.columns()) types.push_back(column.type);
  if (types.size() <= first_feature()) {
    constexpr std::array kShapes{"(id, feature, ...)", "(id, label, feature, ...)",
                                 "(id, number, feature, ...)"};
    throw table.wrong_column_count(kShapes[static_cast<size_t>(outcome)]);
  }
  id_type.check(table);
  if (outcome == Outcome::kLabel) table.require_equality(1, types[1]);
  if (outcome == Outcome::kTarget) {
    const std::optional<NumberColumn> target = NumberColumn::of(types[1]);
    if (!target || !target->is_scalar()) {
      throw table.wrong_column_type(1, "the number to predict",
                                    "Cast it to a number, or use knn_classify for labels.");
    }
  }
  for (size_t index = first_feature(); index < types.size(); ++index) {
    if (are_bits && !bit_column_of(types[index])) throw no_bits(table, index, metric);
    if (are_bits || NumberColumn::of(types[index])) continue;
    if (!metric.is_mixed || !is_nominal(types[index])) throw unusable_feature(table, index, metric);
    nominals.push_back(index);
  }
}

void MatchColumns::check_comparable(const MatchColumns& queries) const {
  check_feature_order(*this, queries);
  const char* hint = "Give both the same nominal columns in the same order; a NULL needs a cast.";
  if (nominals.size() != queries.nominals.size()) {
    throw Error(
        ErrorCode::kWrongColumns,
        concat("the number of nominal columns is ", nominals.size(), " in ", source.argument(),
               ", but ", queries.nominals.size(), " in ", queries.source.argument()),
        hint);
  }
  for (size_t i = 0; i < nominals.size(); ++i) {
    const ValueType& type = types[nominals[i]];
    if (interchange(type, queries.types[queries.nominals[i]])) continue;
    throw queries.source.wrong_column_type(
        queries.nominals[i], concat("of type ", type.name(), ", as in ", source.argument()), hint);
  }
}

}  // namespace pgp::pg
