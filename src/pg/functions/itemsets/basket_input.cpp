#include "pg/functions/itemsets/basket_input.h"

#include <optional>

#include "core/itemsets/grouping.h"

namespace pgp::pg {
namespace {

class BasketSink : public RowSink {
 public:
  BasketSink(Call& call, const TableExpr& table)
      : call_(call),
        item_column_(table.columns().size() - 1),
        has_arrays_(table.columns().back().type.element().has_value()),
        items_(call, check_basket_columns(table)) {
    if (item_column_ > 0) keys_.emplace(call, table.columns()[0].type);
  }

  void row(const Datum* values, const bool* nulls) override {
    if (keys_ && nulls[0]) return skip("a NULL basket");
    const size_t before = numbers_.size();
    if (nulls[item_column_]) {
      // The basket counts all the same.
    } else if (has_arrays_) {
      items_.add_elements(values[item_column_], numbers_);
    } else {
      numbers_.push_back(items_.add(values[item_column_]));
    }
    const uint32_t added = numbers_.size() - before;
    if (!keys_) return runs_.push_back({0, added});
    const Code key = keys_->add(values[0]);
    if (!runs_.empty() && runs_.back().basket == key && runs_.back().items < kLongestRun) {
      runs_.back().items += added;
    } else {
      runs_.push_back({key, added});
    }
  }

  std::shared_ptr<const BasketInput> finish() {
    const size_t baskets = keys_ ? merge_equal_keys() : runs_.size();
    itemsets::Lists lists = group_runs(call_, runs_, std::move(numbers_), baskets);
    runs_ = {};
    Buffer<Code> codes;
    Dictionary items(call_, items_, codes);
    return std::make_shared<BasketInput>(call_, std::move(lists), std::move(items), codes);
  }

 private:
  // An array adds less than this again, so a run's length cannot overflow.
  static constexpr uint32_t kLongestRun = uint32_t{1} << 31;

  size_t merge_equal_keys() {
    Buffer<Code> groups;
    const size_t baskets = group_equal(call_, *keys_, groups);
    if (baskets < keys_->size()) {
      call_.parallel_ranges(runs_.size(), 1 << 17, [&](size_t begin, size_t end, unsigned) {
        for (size_t i = begin; i < end; ++i) runs_[i].basket = groups[runs_[i].basket];
      });
    }
    keys_.reset();
    return baskets;
  }

  Call& call_;
  size_t item_column_;
  bool has_arrays_;
  Interner items_;
  std::optional<Interner> keys_;
  Buffer<Code> numbers_;
  Buffer<itemsets::Run> runs_;
};

}  // namespace

ValueType check_basket_columns(const TableExpr& table) {
  const std::vector<Column>& columns = table.columns();
  if (columns.size() != 1 && columns.size() != 2) {
    throw table.wrong_column_count("(basket, item), (basket, items[]) or (items[])");
  }
  const std::optional<ValueType> element = columns.back().type.element();
  if (columns.size() == 1 && !element) {
    throw table.wrong_column_type(0, "an array of items",
                                  "Select the basket before the item, as in (order_id, product).");
  }
  if (columns.size() == 2) table.require_equality(0, columns[0].type);
  const ValueType item = element.value_or(columns.back().type);
  table.require_equality(columns.size() - 1, item);
  return item;
}

std::shared_ptr<const BasketInput> load_baskets(SqlCall& call, const TableExpr& table) {
  return call.load<BasketInput>(table, "baskets", [&] {
    BasketSink sink(call, table);
    call.read(table, sink);
    return sink.finish();
  });
}

}  // namespace pgp::pg
