// The table_expr of the itemset functions: (basket, item), (basket, items[]), (items[]), or the
// one-hot (basket, flag, flag, ...), in which a true flag gives the item with its column's name.
#pragma once

#include "pg/call/sql_call.h"
#include "pg/types/dictionary.h"

namespace pgp::pg {

enum class BasketKeys { kDrop, kKeep };

struct BasketMetadata {
  Dictionary items;
  ValueList keys{};  // if they were kept: in no order, and with equal ones whose bytes differ
};

using BasketInput = Loaded<BasketMetadata>;

// The baskets lie in the order of their ids.
struct NamedBasketMetadata {
  Dictionary items;
  Dictionary ids;
};

// Throws 42804 unless the table has one of those shapes. Returns the type of its items.
ValueType check_basket_columns(const TableExpr& table);

BasketInput load_baskets(SqlCall& call, const TableExpr& table,
                         BasketKeys keys = BasketKeys::kDrop);
// For a table that has a column for the basket.
Loaded<NamedBasketMetadata> load_named_baskets(SqlCall& call, const TableExpr& table);

}  // namespace pgp::pg
