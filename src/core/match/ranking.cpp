#include "core/match/ranking.h"

#include <algorithm>
#include <mutex>

#include "core/exec/fresh_memory.h"
#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "core/exec/top_k.h"

namespace pgp::match {
namespace {

constexpr size_t kLongestShortList = 128;

constexpr size_t kBetweenChecks = 65536;

std::shared_ptr<TieOrder> sort_rows(Call& call, const Rows& table) {
  auto order = std::make_shared<TieOrder>();
  Buffer<RowNumber>& rows = order->rows = iota_buffer<RowNumber>(call, table.count);
  for (size_t row = 1; row < table.count; ++row) {
    if (row % kBetweenChecks == 0) call.check();
    if (table.wins_tie(row - 1, row)) continue;
    parallel_sort(call, std::span(rows),
                  [&](RowNumber left, RowNumber right) { return table.wins_tie(left, right); });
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

void check_neighbour_limit(const Call& call, size_t rows) {
  check_result_limit(call, rows, "Give k or a smaller max_distance");
}

Ranking::Ranking(Call& call, const Problem& problem, size_t begin, size_t end, bool limits_results,
                 size_t earlier_results)
    : call_(call),
      problem_(problem),
      begin_(begin),
      capacity_(problem.most_neighbours()),
      limits_results_(limits_results),
      results_(earlier_results),
      list_memory_((end - begin) * sizeof(List)),
      lists_(reinterpret_cast<List*>(list_memory_.data()), end - begin),
      computers_(call.threads()) {
  static_assert(std::is_trivially_destructible_v<List>);
  fill_on_threads(call, lists_, [&](std::span<List> part) {
    for (List& list : part) {
      std::construct_at(&list)->radius.store(problem.goal.max_distance, std::memory_order_relaxed);
    }
  });
  if (capacity_ <= kLongestShortList) {
    short_lists_.resize(lists_.size() * capacity_);
    // Threads may take the queries in any order.
    touch_on_threads(call, std::span(short_lists_));
  } else {
    long_lists_.resize(lists_.size());
  }
}

size_t Ranking::bytes_per_query(const Problem& problem) {
  const bool is_bounded = problem.goal.k != kEveryRow;
  const size_t expected = is_bounded ? problem.most_neighbours() : kLongestShortList;
  return sizeof(List) + sizeof(Buffer<Neighbour>) + 2 * expected * sizeof(Neighbour);
}

Neighbour* Ranking::storage_of(size_t query) const {
  return long_lists_.empty() ? short_lists_.data() + (query - begin_) * capacity_
                             : long_lists_[query - begin_].data();
}

bool Ranking::is_nearer(const Neighbour& left, const Neighbour& right) const {
  if (left.distance != right.distance) return left.distance < right.distance;
  return problem_.table.wins_tie(left.row, right.row);
}

void Ranking::prefetch(size_t query) const {
  problem_.queries.prefetch(query);
  pgp::prefetch(&list_of(query));
  if (!long_lists_.empty()) return;
  prefetch_bytes(reinterpret_cast<uintptr_t>(storage_of(query)), capacity_ * sizeof(Neighbour));
}

void Ranking::offer(size_t query, std::span<const RowNumber> rows, unsigned thread) {
  std::optional<DistanceComputer>& computer = computers_[thread];
  if (!computer) computer.emplace(problem_.space, problem_.table, problem_.queries);
  computer->set_query(query);
  const List& list = list_of(query);
  const int64_t* ids = problem_.table.ids;
  const int64_t useful_id = list.largest_useful_id.load(std::memory_order_relaxed);

  std::array<Neighbour, 64> found;
  size_t count = 0;
  for (const RowNumber row : rows) {
    if (useful_id != INT64_MAX && ids[row] > useful_id) continue;
    if (problem_.goal.exclude_self && ids[row] == problem_.queries.ids[query]) continue;
    call_.check();
    const double distance = computer->distance_to(row);
    if (!(distance <= radius(query))) continue;
    found[count++] = {distance, row};
    if (count == found.size()) insert(query, std::span(found).first(std::exchange(count, 0)));
  }
  if (count > 0) insert(query, std::span(found).first(count));
}

void Ranking::insert(size_t query, std::span<const Neighbour> found) {
  const auto nearer = [this](const Neighbour& a, const Neighbour& b) { return is_nearer(a, b); };
  List& list = list_of(query);
  const std::lock_guard lock(list.lock);
  const size_t added = std::min(found.size(), capacity_ - list.size);
  if (limits_results_) check_neighbour_limit(call_, results_ += added);
  if (!long_lists_.empty()) long_lists_[query - begin_].extend(added);
  Neighbour* heap = storage_of(query);
  const bool takes_all = capacity_ == problem_.table.count;
  for (const Neighbour& neighbour : found) {
    if (takes_all) {
      heap[list.size++] = neighbour;
    } else {
      list.size = offer_to_heap(heap, list.size, capacity_, neighbour, nearer);
    }
  }
  if (takes_all || list.size < capacity_) return;
  list.radius.store(heap[0].distance, std::memory_order_relaxed);
  if (heap[0].distance == 0 && !problem_.space.info().can_be_negative) {
    list.largest_useful_id.store(problem_.table.ids[heap[0].row], std::memory_order_relaxed);
  }
}

void Ranking::forget(size_t query) {
  const size_t dropped = std::exchange(list_of(query).size, 0);
  if (limits_results_) results_ -= dropped;
  if (!long_lists_.empty()) long_lists_[query - begin_].clear();
}

void Ranking::sort() {
  constexpr size_t kLongestSerialSort = 32768;
  const auto nearer = [this](const Neighbour& a, const Neighbour& b) { return is_nearer(a, b); };
  const auto stored = [&](size_t query) {
    return std::span(storage_of(query), list_of(query).size);
  };
  const size_t grain = ceil_div(4096, std::clamp<size_t>(capacity_, 1, 512));
  call_.parallel_ranges(lists_.size(), grain, [&](size_t first, size_t last, unsigned) {
    for (size_t query = begin_ + first; query < begin_ + last; ++query) {
      if (stored(query).size() <= kLongestSerialSort) std::ranges::sort(stored(query), nearer);
    }
  });
  for (size_t query = begin_; capacity_ > kLongestSerialSort && query < end(); ++query) {
    if (stored(query).size() > kLongestSerialSort) parallel_sort(call_, stored(query), nearer);
  }
}

std::shared_ptr<const TieOrder> TieOrder::of(Call& call, const Problem& problem) {
  const auto make = [&] { return sort_rows(call, problem.table); };
  if (problem.input == nullptr) return make();
  return problem.input->derived().find_or_make<TieOrder>(call, {}, make);
}

}  // namespace pgp::match
