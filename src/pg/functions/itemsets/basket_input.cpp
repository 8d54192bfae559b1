#include "pg/functions/itemsets/basket_input.h"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "pg/functions/mining/item_remarks.h"
#include "pg/reader/reader.h"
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
                "A flag's name is its item. Give each a name of its own with AS. For table_of, do "
                "so in a subquery t, and call table_of(t).");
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

Decoded read_baskets(SqlCall& call, const TableExpr& table, bool lists_keys) {
  std::vector<ColumnRole> roles(table.columns().size(),
                                {is_one_hot(table) ? Role::kFlag : Role::kItems});
  // A basket whose item is NULL counts all the same.
  if (roles.size() > 1) roles[0] = {Role::kKey, "a NULL basket"};
  Decoded decoded = Reader(call, Roles::of(table, std::move(roles))).read(table, lists_keys);
  notice_odd_items(call, Family::kItemsets, decoded.values[engine::kItemList],
                   table.columns().back().type.element().has_value());
  return decoded;
}

// `groups` are as in BuildBaskets.
BasketInput build_baskets(SqlCall& call, Decoded decoded, size_t baskets, Buffer<Code> groups) {
  decoded.values[engine::kKeyList] = {};
  engine::BuildBaskets job{std::move(decoded.slice), baskets, std::move(groups)};
  Dictionary items(call, decoded.values[engine::kItemList], job.item_codes);
  job.item_count = items.size();
  return {{std::move(items)}, call.jobs().run(job)};
}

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
  return call.load<BasketMetadata>(table, layout, [&](const CacheLookup&) {
    const bool needs_ids =
        keys == BasketKeys::kKeep || !equality_is_bitwise(table.columns()[0].type);
    Decoded decoded = read_baskets(call, table, needs_ids);
    ValueList& ids = decoded.values[engine::kKeyList];
    Buffer<Code> groups;
    const size_t count = table.columns().size() > 1
                             ? group_equal(call, ids, groups) + decoded.unlisted_keys
                             : decoded.rows;
    ValueList kept = keys == BasketKeys::kKeep ? std::exchange(ids, {}) : ValueList();
    BasketInput baskets = build_baskets(call, std::move(decoded), count, std::move(groups));
    baskets.keys = std::move(kept);
    return baskets;
  });
}

Loaded<NamedBasketMetadata> load_named_baskets(SqlCall& call, const TableExpr& table) {
  return call.load<
      NamedBasketMetadata>(table, "named " + layout_of(table), [&](const CacheLookup&) {
    Decoded decoded = read_baskets(call, table, true);
    Buffer<Code> codes;
    Dictionary ids(call, decoded.values[engine::kKeyList], codes);
    BasketInput baskets = build_baskets(call, std::move(decoded), ids.size(), std::move(codes));
    return Loaded<NamedBasketMetadata>{{std::move(baskets.items), std::move(ids)}, baskets.input};
  });
}

}  // namespace pgp::pg
