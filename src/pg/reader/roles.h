// How a function declares what its input's columns mean. The declaration is plain data, so that a
// plan can carry it to parallel workers.
#pragma once

#include <span>

#include "pg/query/table_expr.h"

namespace pgp::pg {

enum class Role : uint8_t {
  // Rows that become entries; see engine/jobs/columns.h.
  kKey,         // a basket, a sequence or the name of a series
  kTime,        // a type that require_times() accepts
  kTiebreak,    // an integer
  kItems,       // an item or event, or an array of them
  kSteps,       // an array of items whose positions are their times
  kFlag,        // a boolean that, if true, gives its column's name as an item
  kNumbers,     // a reading of one channel, or an array of readings with a row for each channel
  kUndecoded,   // read by the function itself; see read_in_backend()
  kConsequent,  // like kItems, but with a list of values and a run of its own

  // Rows of features, which begin with kId.
  kId,
  kLabel,
  kTarget,
  kFeature,  // a number, or an array or vector of them
  kBits,
  kNominal,
};

struct ColumnRole {
  Role role = Role::kKey;
  // If not empty, a row is left out for a NULL here. The text completes "rows with ...".
  std::string if_null{};
};

struct FeatureOptions {
  bool keeps_incomplete = false;  // rows with a NULL feature
  // Whether ids that are no integers get their ranks, which a stream cannot give them.
  bool sorts_ids = true;
  std::optional<size_t> pattern_width{};
};

struct Roles {
  // For the table's first columns, whose types the caller has checked.
  static Roles of(const TableExpr& table, std::vector<ColumnRole> roles,
                  const FeatureOptions& features = {}) {
    return {table.argument(), table.columns(), std::move(roles), features};
  }
  // The positions of the columns that have the role.
  std::vector<size_t> all(Role role) const;
  std::optional<size_t> find(Role role) const;

  std::string argument;  // names the table expression in errors
  std::vector<Column> columns;
  std::vector<ColumnRole> of_column;
  FeatureOptions features;
};

// Throws 42804 unless the column holds times. `shapes` is what the function takes.
void require_times(const TableExpr& table, size_t index, std::string_view shapes);

// A NOTICE if the column `index` holds plain numbers, and another one dates or times. `roles` names
// what each of the first columns is read as.
std::optional<Remark> misplaced_time_remark(const TableExpr& table, size_t index,
                                            std::span<const std::string_view> roles);

}  // namespace pgp::pg
