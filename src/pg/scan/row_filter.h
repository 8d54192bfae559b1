// Dropping rows in the parallel workers that read them.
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
  // False only if the call would give the same rows, notices and errors without this row, given
  // the rows that this filter has kept.
  virtual bool keeps(const Datum* values, const bool* nulls) = 0;
};

// What a worker needs to make the filter, in a form that a plan can carry.
struct RowFilterRecipe {
  using Make = std::unique_ptr<RowFilter>(std::span<const ValueType> columns,
                                          std::string_view state);

  // The symbol of an exported function of type Make. Its address may differ in a worker.
  const char* maker;
  std::string state;
};

}  // namespace pgp::pg
