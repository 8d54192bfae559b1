#include "pg/functions/itemsets/basket_input.h"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "engine/jobs/basket_draft.h"
#include "engine/jobs/itemset_jobs.h"
#include "pg/feed/leader_feed.h"
#include "pg/functions/itemsets/basket_feed.h"
#include "pg/functions/mining/item_remarks.h"
#include "pg/types/value_order.h"

namespace pgp::pg {
namespace {

bool is_flag(const Column& column) { return column.type.oid == BOOLOID; }

// Once the columns have been checked.
bool is_one_hot(const TableExpr& table) { return table.columns().size() > 2; }

Error wrong_basket_shape(const TableExpr& table) {
  Error error = table.wrong_column_count(
      "(basket, item), (basket, items[]), (items[]) or (basket, flag, flag, ...)");
  if (table.columns().empty()) return error;
  return {error.code(), error.what(),
          "Select just the basket and the item, or only boolean flags after the basket. To mine "
          "all columns of a table t, unpivot it: SELECT id, key || '=' || value FROM t, "
          "jsonb_each_text(to_jsonb(t) - 'id')."};
}

void check_flags(const TableExpr& table) {
  const std::span flags = std::span(table.columns()).subspan(1);
  if (!std::ranges::all_of(flags, is_flag)) throw wrong_basket_shape(table);
  std::set<std::string_view> names;
  for (const Column& flag : flags) {
    if (names.insert(flag.name).second) continue;
    throw Error(ErrorCode::kWrongColumns,
                concat(table.argument(), " has two flags named ", pg::quoted(flag.name)),
                "A flag's name is its item. Give each a name of its own with AS.");
  }
}

// The names of flags are part of what is decoded.
std::string layout_of(const TableExpr& table) {
  std::string layout = "baskets";
  for (size_t i = 1; is_one_hot(table) && i < table.columns().size(); ++i) {
    const std::string& name = table.columns()[i].name;
    layout += concat(' ', name.size(), ':', name);
  }
  return layout;
}

class BasketSink : public RowSink {
 public:
  BasketSink(SqlCall& call, const TableExpr& table)
      : call_(call),
        columns_(table.columns()),
        item_column_(columns_.size() - 1),
        has_arrays_(columns_.back().type.element().has_value()),
        items_(call, check_basket_columns(table)),
        jsonb_arrays_(watch_for_jsonb_arrays(items_.values().type())),
        flag_numbers_(is_one_hot(table) ? columns_.size() : 0, kNoCode),
        slice_bytes_(call.jobs().slice_bytes()) {
    if (item_column_ > 0) keys_.emplace(call, columns_[0].type);
    if (has_arrays_ && items_.values().type().oid == BOOLOID) {
      remark(boolean_array_remark(Family::kItemsets));
    }
  }

  void row(const Datum* values, const bool* nulls) override {
    ++rows_seen_;
    if (keys_ && nulls[0]) return skip("a NULL basket");
    const Code key = keys_ ? keys_->add(values[0]) : 0;
    Buffer<itemsets::Run>& runs = slice_.runs;
    if (!keys_ || runs.empty() || runs.back().basket != key || runs.back().items >= kLongestRun) {
      begin_run(key);
    }
    const size_t before = slice_.items.size();
    if (!flag_numbers_.empty()) {
      add_flags(values, nulls);
    } else if (nulls[item_column_]) {
      // The basket counts all the same.
    } else if (has_arrays_) {
      items_.add_elements(values[item_column_], slice_.items);
    } else {
      slice_.items.push_back(items_.add(values[item_column_]));
    }
    watch_items();
    runs.back().items += slice_.items.size() - before;
  }

  void read(const TableExpr& table) {
    if (is_one_hot(table) || !may_feed(call_, table)) {
      call_.read(table, *this);
      return;
    }
    const RowFilterRecipe recipe =
        basket_feed(call_.jobs().run(engine::OpenBasketFeed{keys_.has_value()}));
    const uint64_t rows = call_.read(table, *this, &recipe);
    call_.jobs().run(slice_);
    slice_ = {};
    std::vector<Interner*> listed{&items_};
    if (keys_) listed.push_back(&*keys_);
    take_in_feed(call_, rows - rows_seen_, listed);
    rows_seen_ = rows;
    watch_items();
  }

  BasketInput finish(BasketKeys keys) {
    engine::BuildBaskets job{std::move(slice_), rows_seen_};
    if (keys_) job.baskets = group_equal(call_, *keys_, job.basket_groups);
    ValueList kept;
    if (keys_ && keys == BasketKeys::kKeep) kept = std::move(*keys_).take_values();
    BasketInput baskets = build(job);
    baskets.keys = std::move(kept);
    return baskets;
  }

  Loaded<NamedBasketFacts> finish_named() {
    engine::BuildBaskets job{std::move(slice_)};
    Dictionary ids(call_, keys_.value(), job.basket_groups);
    job.baskets = ids.size();
    BasketInput baskets = build(job);
    return {{std::move(baskets.items), std::move(ids)}, baskets.input};
  }

 private:
  // An array adds less than this again, so a run's length cannot overflow.
  static constexpr uint32_t kLongestRun = uint32_t{1} << 31;

  void watch_items() {
    if (jsonb_arrays_.finds(items_.values())) call_.remark(jsonb_array_remark(Family::kItemsets));
  }

  BasketInput build(engine::BuildBaskets& job) {
    keys_.reset();
    Dictionary items(call_, items_, job.item_codes);
    job.item_count = items.size();
    const engine::Built built = call_.jobs().run(job);
    return {{std::move(items)}, built};
  }

  void add_flags(const Datum* values, const bool* nulls) {
    for (size_t i = 1; i < flag_numbers_.size(); ++i) {
      if (nulls[i] || !DatumGetBool(values[i])) continue;
      Code& number = flag_numbers_[i];
      if (number == kNoCode) number = items_.add(text_datum(columns_[i].name));
      slice_.items.push_back(number);
    }
  }

  // A slice ends between runs, so that a table in order still has one run for each basket.
  void begin_run(Code key) {
    if (slice_.items.size() * sizeof(Code) + slice_.runs.size() * sizeof(itemsets::Run) >=
        slice_bytes_) [[unlikely]] {
      call_.jobs().run(slice_);
      slice_.runs.clear();
      slice_.items.clear(call_.jobs().slice_memory());
    }
    slice_.runs.push_back({key, 0});
  }

  SqlCall& call_;
  const std::vector<Column>& columns_;
  size_t item_column_;
  bool has_arrays_;
  Interner items_;
  ValueWatch jsonb_arrays_;
  std::vector<Code> flag_numbers_;  // by column; kNoCode until the flag is first true
  std::optional<Interner> keys_;
  size_t slice_bytes_;
  engine::AppendBaskets slice_;
  uint64_t rows_seen_ = 0;
};

}  // namespace

ValueType check_basket_columns(const TableExpr& table) {
  const std::vector<Column>& columns = table.columns();
  if (columns.empty()) throw wrong_basket_shape(table);
  if (columns.size() > 1 && std::ranges::all_of(columns, is_flag)) {
    throw table.wrong_column_type(0, "the basket, not a flag",
                                  "Select an id before the flags, such as row_number() OVER ().");
  }
  if (columns.size() > 2) {
    check_flags(table);
    table.require_equality(0, columns[0].type);
    return bytewise_text();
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

BasketInput load_baskets(SqlCall& call, const TableExpr& table, BasketKeys keys) {
  const std::string layout = (keys == BasketKeys::kKeep ? "keyed " : "") + layout_of(table);
  return call.load<BasketFacts>(table, layout, [&](const CacheLookup&) {
    BasketSink sink(call, table);
    sink.read(table);
    return sink.finish(keys);
  });
}

Loaded<NamedBasketFacts> load_named_baskets(SqlCall& call, const TableExpr& table) {
  return call.load<NamedBasketFacts>(table, "named " + layout_of(table), [&](const CacheLookup&) {
    BasketSink sink(call, table);
    sink.read(table);
    return sink.finish_named();
  });
}

}  // namespace pgp::pg
