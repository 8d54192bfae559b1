#include "pg/functions/itemsets/itemset_arguments.h"

#include <algorithm>

#include "core/exec/sort.h"
#include "pg/functions/mining/mining_arguments.h"

namespace pgp::pg {

itemsets::Query itemset_query(const Arguments& arguments) {
  using enum itemsets::Kind;
  const itemsets::Query query{
      thresholds_argument(arguments),
      arguments.option<itemsets::Kind>("kind",
                                       {{"all", kAll}, {"closed", kClosed}, {"maximal", kMaximal}}),
      selection_argument(arguments)};
  if (query.kind == kMaximal && !query.thresholds.given()) {
    throw Error(ErrorCode::kInvalidArgument, "kind \"maximal\" needs a threshold",
                "Give min_support or min_count, which decides what is maximal.");
  }
  return query;
}

std::optional<ValueList> items_argument(SqlCall& call, std::string_view name,
                                        const ValueType& type) {
  const auto texts = call.arguments().texts(name);
  if (!texts) return std::nullopt;
  return parse_values(call, type, *texts, name);
}

Buffer<Code> codes_of(Call& call, const BasketInput& baskets, const ValueList& items) {
  Buffer<Code> codes = baskets.items().find(call, items);
  parallel_sort(call, std::span(codes));
  codes.resize(std::unique(codes.begin(), codes.end()) - codes.begin());
  return codes;
}

}  // namespace pgp::pg
