// The table_expr of the itemset functions: (basket, item), (basket, items[]), (items[]), or the
// one-hot (basket, flag, flag, ...), in which a true flag gives the item with its column's name.
#pragma once

#include <memory>
#include <utility>

#include "core/itemsets/baskets.h"
#include "pg/call/sql_call.h"
#include "pg/types/dictionary.h"

namespace pgp::pg {

class BasketInput : public itemsets::Baskets {
 public:
  // `lists` holds an interner's numbers, and `codes` the place of each in `items`.
  BasketInput(Call& call, itemsets::Lists lists, Dictionary items, std::span<const Code> codes)
      : Baskets(call, std::move(lists), items.size(), codes), items_(std::move(items)) {}

  const Dictionary& items() const { return items_; }
  size_t bytes() const override { return Baskets::bytes() + items_.bytes(); }

 private:
  Dictionary items_;
};

// Throws 42804 unless the table has one of those shapes. Returns the type of its items.
ValueType check_basket_columns(const TableExpr& table);

std::shared_ptr<const BasketInput> load_baskets(SqlCall& call, const TableExpr& table);

}  // namespace pgp::pg
