// What the columns of a matching function's table expression are, and whether they may be so.
#pragma once

#include <vector>

#include "core/match/metric.h"
#include "pg/query/table_expr.h"

namespace pgp::pg {

// What stands between the id and the features.
enum class Outcome { kNone, kLabel, kTarget };

// Whether values of the two types can be compared: the same type, or two kinds of string.
bool interchange(const ValueType& left, const ValueType& right);
// A value of one of two such types as one of the other, in the current memory context.
class Converter {
 public:
  Converter(const ValueType& from, const ValueType& to);

  Datum operator()(Datum value) const;

 private:
  ValueType to_;
  std::optional<TextCast> text_of_;
};

// The type of the ids that a call returns: bigint, or what an _as function is given.
class IdType {
 public:
  explicit IdType(const Arguments& arguments);
  // For ids that the call does not return, which may be of any type that can be sorted.
  explicit IdType(const TableExpr& table);

  bool is_integer() const { return type_.is_integer(); }
  // Throws 42804 unless the table's first column can be returned as this type.
  void check(const TableExpr& table) const;

  Datum from_integer(int64_t id) const;
  // For a value that a Converter to type() has made.
  Datum from_value(Datum id) const;
  const ValueType& type() const { return type_; }

 private:
  bool is_named_;
  Oid declared_;
  ValueType type_;
  mutable void* domain_state_ = nullptr;
  MemoryContext context_ = CurrentMemoryContext;
};

struct MatchColumns {
  // Throws 42804 unless the columns suit the metric.
  MatchColumns(const TableExpr& table, const IdType& id_type, Outcome outcome_kind,
               const match::MetricInfo& metric);

  size_t first_feature() const { return outcome == Outcome::kNone ? 1 : 2; }
  // Throws 42804 unless both have the same nominal columns, and if the features' names show that
  // they are in another order.
  void check_comparable(const MatchColumns& queries) const;

  const TableExpr& source;
  Outcome outcome;
  bool are_bits;
  std::vector<ValueType> types;
  std::vector<size_t> nominals;
};

}  // namespace pgp::pg
