#include "pg/functions/itemsets/itemset_arguments.h"

#include <algorithm>

#include "core/exec/sort.h"
#include "pg/functions/mining/item_remarks.h"

namespace pgp::pg {
namespace {

Buffer<Code> as_set(Call& call, Buffer<Code> codes) {
  parallel_sort(call, std::span(codes));
  codes.resize(std::unique(codes.begin(), codes.end()) - codes.begin());
  return codes;
}

}  // namespace

itemsets::Query itemset_query(const Arguments& arguments) {
  const itemsets::Query query{thresholds_argument(arguments), arguments[kKind],
                              selection_argument(arguments)};
  if (query.kind == itemsets::Kind::kMaximal && !query.thresholds.given()) {
    throw Error(ErrorCode::kInvalidArgument, "kind \"maximal\" needs a threshold",
                "Give min_support or min_count, which decides what is maximal.");
  }
  return query;
}

std::optional<NamedItems> items_argument(SqlCall& call, std::string_view name,
                                         const ValueType& type) {
  auto texts = call.arguments().texts(name);
  if (!texts) return std::nullopt;
  // Only the table's rows tell what fields a record has.
  if (type.oid != RECORDOID) parse_values(call, type, *texts, name);
  return NamedItems{name, std::move(*texts)};
}

Buffer<Code> codes_of(Call& call, const Dictionary& table, const NamedItems& items) {
  return as_set(call, table.find(call, items.texts, items.name));
}

Buffer<Code> noticed_codes_of(SqlCall& call, const Dictionary& table, const NamedItems& items) {
  return as_set(call, find_named(call, Family::kItemsets, table, items.texts, items.name));
}

std::optional<Buffer<Code>> allowed_codes_of(SqlCall& call, const Dictionary& table,
                                             const std::optional<NamedItems>& items) {
  if (!items) return std::nullopt;
  Buffer<Code> allowed = noticed_codes_of(call, table, *items);
  if (!allowed.empty() && allowed.back() == kNoCode) allowed.pop_back();
  return allowed;
}

}  // namespace pgp::pg
