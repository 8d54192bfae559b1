// Comparing values as GROUP BY and ORDER BY do.
#pragma once

#include <span>

#include "core/exec/call.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

// text COLLATE "C".
ValueType bytewise_text();

bool has_equality(const ValueType& type);
bool has_sort_order(const ValueType& type);
// Whether only values with the same bytes are equal.
bool equality_is_bitwise(const ValueType& type);

// A total order in which equal values lie together: the type's sort order or, if it has none, that
// of its hashes. The object lives in the memory context that it was made in.
class ValueOrder {
 public:
  explicit ValueOrder(const ValueType& type);

  // The positions of `values`, in this order.
  Buffer<Code> sort(Call& call, const ValueList& values) const;
  // Negative, zero or positive. Values of a type without a sort order may tie and not be equal.
  int compare(Datum a, Datum b) const;
  bool equal(Datum a, Datum b) const;

 private:
  int compare_unguarded(Datum a, Datum b) const;
  bool is_sorted(const ValueList& values, std::span<const Code> order) const;
  // Sorts in the backend's own thread, as ORDER BY does.
  void sort_by_comparator(const ValueList& values, std::span<Code> order) const;

  ValueType type_;
  SortSupportData* sort_ = nullptr;
  FmgrInfo* hash_ = nullptr;
  FmgrInfo* equal_ = nullptr;
};

}  // namespace pgp::pg
