#include "core/match/tie_order.h"

#include <tuple>

#include "core/exec/loops.h"
#include "core/exec/sort.h"

namespace pgp::match {
namespace {

constexpr size_t kBetweenChecks = 65536;

std::shared_ptr<TieOrder> sort_rows(Call& call, const Rows& table) {
  const auto key_of = [&](RowNumber row) {
    return std::tuple(table.ids[row], table.outcomes != nullptr ? table.outcomes[row] : 0, row);
  };
  auto order = std::make_shared<TieOrder>();
  Buffer<RowNumber>& rows = order->rows = iota_buffer<RowNumber>(call, table.count);
  for (size_t row = 1; row < table.count; ++row) {
    if (row % kBetweenChecks == 0) call.check();
    if (key_of(row - 1) < key_of(row)) continue;
    parallel_sort(call, std::span(rows),
                  [&](RowNumber left, RowNumber right) { return key_of(left) < key_of(right); });
    break;
  }

  order->ranks.resize(table.count);
  size_t run = 0;
  for (size_t rank = 0; rank < table.count; ++rank) {
    if (rank % kBetweenChecks == 0) call.check();
    order->ranks[rows[rank]] = rank;
    run = rank > 0 && table.ids[rows[rank]] == table.ids[rows[rank - 1]] ? run + 1 : 1;
    order->most_rows_of_one_id = std::max(order->most_rows_of_one_id, run);
  }
  return order;
}

}  // namespace

std::shared_ptr<const TieOrder> TieOrder::of(Call& call, const Problem& problem) {
  const auto make = [&] { return sort_rows(call, problem.table); };
  if (problem.input == nullptr) return make();
  return problem.input->derived().find_or_make<TieOrder>(call, {}, make);
}

}  // namespace pgp::match
