// Dealing with rows in the parallel workers that read them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "pg/types/value_type.h"

namespace pgp::pg {

class RowFilter {
 public:
  virtual ~RowFilter() = default;
  // Whether the leader must see this row: the call's rows, notices or errors may depend on it, and
  // the filter has not dealt with it itself.
  virtual bool keeps(const Datum* values, const bool* nulls) = 0;
  // After the last row; perhaps more than once.
  virtual void finish() {}
};

// What a worker needs to make the filter, in a form that a plan can carry.
struct RowFilterRecipe {
  using Make = std::unique_ptr<RowFilter>(std::span<const ValueType> columns,
                                          std::string_view state);

  // The symbol of an exported function of type Make. Its address may differ in a worker.
  const char* maker;
  std::string state;
};

// As a part of a recipe's state, which load_unaligned() reads.
template <class Plain>
std::string state_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace pgp::pg
