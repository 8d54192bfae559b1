#include "pg/reader/roles.h"

#include "pg/types/time_type.h"

namespace pgp::pg {

std::vector<size_t> Roles::all(Role role) const {
  std::vector<size_t> found;
  for (size_t column = 0; column < of_column.size(); ++column) {
    if (of_column[column].role == role) found.push_back(column);
  }
  return found;
}

std::optional<size_t> Roles::find(Role role) const {
  const auto found = std::ranges::find(of_column, role, &ColumnRole::role);
  return found != of_column.end() ? std::optional(found - of_column.begin()) : std::nullopt;
}

void require_times(const TableExpr& table, size_t index, std::string_view shapes) {
  const ValueType& type = table.columns()[index].type;
  if (is_number(type) || is_temporal(type)) return;
  std::string hint = concat("The columns are ", shapes, ".");
  if (type.oid == TIMETZOID) {
    hint = "Convert it with (... AT TIME ZONE 'UTC')::time.";
  } else if (type.category() == TYPCATEGORY_STRING) {
    hint = concat("If it holds times as text, cast it with ::timestamptz or ::numeric. ", hint);
  }
  throw table.wrong_column_type(index, "a number, date, timestamp, timestamptz, time or interval",
                                std::move(hint));
}

std::optional<Remark> misplaced_time_remark(const TableExpr& table, size_t index,
                                            std::span<const std::string_view> roles) {
  const std::vector<Column>& columns = table.columns();
  if (!is_number(columns[index].type)) return std::nullopt;
  for (size_t i = 0; i < roles.size(); ++i) {
    const ValueType type = columns[i].type.element().value_or(columns[i].type);
    if (!is_temporal(type) && type.oid != TIMETZOID) continue;
    return Remark{
        .message = concat("column ", i + 1, " (", pg::quoted(columns[i].name), ") of ",
                          table.argument(), " is of type ", columns[i].type.name(),
                          ", but is read as the ", roles[i], ", and the number in column ",
                          index + 1, " (", pg::quoted(columns[index].name), ") as the time"),
        .hint = concat("Columns count by position. Select the time as column ", index + 1,
                       ", or cast the ", roles[i], " to text if it is meant so.")};
  }
  return std::nullopt;
}

}  // namespace pgp::pg
