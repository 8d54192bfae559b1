#include "core/clusters/points.h"

#include <atomic>
#include <bit>
#include <cstring>

#include "core/exec/sort.h"

namespace pgp::clusters {
namespace {

std::shared_ptr<const match::TieOrder> order_of_ids(Call& call, const Table& table) {
  const match::Space any({}, table.rows.is_double);
  return match::TieOrder::of(call, {any, table.rows, table.rows, {}, table.input});
}

std::pair<std::string_view, std::string_view> bytes_of(const Rows& rows, size_t row) {
  return {{static_cast<const char*>(rows.values) + row * rows.value_bytes(), rows.value_bytes()},
          {reinterpret_cast<const char*>(rows.codes_of(row)), rows.nominals * sizeof(Code)}};
}

size_t grain_for_rows(const Rows& rows) { return ceil_div(256 * kKiB, rows.row_bytes() + 64); }

// For each of `by_id`, the rank of the first row that equals it.
Buffer<RowNumber> find_first_equals(Call& call, const Rows& rows,
                                    std::span<const RowNumber> by_id) {
  // A slot has the upper half of a hash, and then the lowest rank so far of the rows with it.
  constexpr uint64_t kEmpty = UINT64_MAX;
  Buffer<uint64_t> slots = filled_buffer(call, std::bit_ceil(2 * by_id.size()), kEmpty);
  Buffer<size_t> slot_of(by_id.size());
  touch_on_threads(call, std::span(slot_of));
  const auto insert = [&](size_t rank) {
    const auto bytes = bytes_of(rows, by_id[rank]);
    const std::hash<std::string_view> hash_of;
    const uint64_t hash = hash_of(bytes.first) + 31 * hash_of(bytes.second);
    const uint64_t own = hash >> 32 << 32 | rank;
    for (size_t at = hash;; ++at) {
      const std::atomic_ref slot(slots[at &= slots.size() - 1]);
      uint64_t seen = slot.load();
      if (seen == kEmpty && slot.compare_exchange_strong(seen, own)) return at;
      if (seen >> 32 != own >> 32 || bytes_of(rows, by_id[static_cast<RowNumber>(seen)]) != bytes) {
        continue;
      }
      while (own < seen && !slot.compare_exchange_weak(seen, own)) {
      }
      return at;
    }
  };
  call.parallel_ranges(by_id.size(), grain_for_rows(rows), [&](size_t begin, size_t end, unsigned) {
    for (size_t rank = begin; rank < end; ++rank) slot_of[rank] = insert(rank);
  });
  Buffer<RowNumber> firsts(by_id.size());
  for_each_on_threads(call, firsts.size(), [&](size_t rank) {
    firsts[rank] = static_cast<RowNumber>(slots[slot_of[rank]]);
  });
  return firsts;
}

// Folding takes a copy of the table, which a large one is spared if few of its rows are equal.
bool is_worth_folding(Call& call, const Rows& rows, std::span<const RowNumber> first_equals) {
  constexpr size_t kMostRepeats = 256;  // of one row
  Buffer<RowNumber> repeated =
      numbers_where(call, rows.count, [&](size_t rank) { return first_equals[rank] != rank; });
  const bool is_large = rows.count * rows.row_bytes() >= kMiB;
  if (repeated.size() > (is_large ? rows.count / 16 : 0)) return true;
  for_each_on_threads(call, repeated.size(),
                      [&](size_t i) { repeated[i] = first_equals[repeated[i]]; });
  parallel_sort(call, std::span(repeated));
  return !numbers_where(call, repeated.size(), [&](size_t i) {
            return i >= kMostRepeats && repeated[i] == repeated[i - kMostRepeats];
          }).empty();
}

}  // namespace

GatheredRows::GatheredRows(Call& call, const Rows& from, std::span<const RowNumber> chosen)
    : values_(chosen.size() * from.value_bytes() + match::FeatureTable::kPadding),
      codes_(chosen.size() * from.nominals),
      ids_(chosen.size()),
      rows_{.values = values_.data(),
            .codes = codes_.data(),
            .ids = ids_.data(),
            .count = chosen.size(),
            .width = from.width,
            .nominals = from.nominals,
            .is_double = from.is_double,
            .is_packed = from.is_packed} {
  constexpr size_t kAhead = 12;
  touch_on_threads(call, std::span(values_));
  touch_on_threads(call, std::span(ids_));
  const size_t bytes = from.value_bytes();
  call.parallel_ranges(
      chosen.size(), grain_for_rows(from), [&](size_t begin, size_t end, unsigned) {
        for (size_t i = begin; i < end; ++i) {
          if (i + kAhead < end) {
            from.prefetch(chosen[i + kAhead]);
            prefetch(&from.ids[chosen[i + kAhead]]);
          }
          std::memcpy(&values_[i * bytes], bytes_of(from, chosen[i]).first.data(), bytes);
          std::copy_n(from.codes_of(chosen[i]), from.nominals, codes_.data() + i * from.nominals);
          ids_[i] = from.ids[chosen[i]];
        }
      });
}

void Searcher::search(const Rows& queries, const match::Goal& goal, TakeNeighbours take) {
  Call& call = context_.call;
  const match::Problem problem{context_.space, table_.rows, queries, goal, table_.input};
  const size_t grain = ceil_div(8192, problem.most_neighbours() + 4);
  match::search(call, problem, processors_, false, [&](const match::Ranking& ranking) {
    const size_t first = ranking.begin();
    call.parallel_ranges(ranking.end() - first, grain, [&](size_t begin, size_t end, unsigned) {
      for (size_t query = first + begin; query < first + end; ++query) {
        take(query, ranking.neighbours(query));
      }
    });
  });
}

std::optional<int64_t> find_repeated_id(Call& call, const Table& table) {
  const auto order = order_of_ids(call, table);
  for (size_t rank = 1; order->most_rows_of_one_id > 1 && rank < table.rows.count; ++rank) {
    call.check();
    const int64_t id = table.rows.ids[order->rows[rank]];
    if (id == table.rows.ids[order->rows[rank - 1]]) return id;
  }
  return std::nullopt;
}

Buffer<RowNumber> rows_by_id(const Context& context, const Table& table) {
  const auto order = order_of_ids(context.call, table);
  const Rows& rows = table.rows;
  const bool needs_shares = context.space.info().needs_shares();
  const auto has_shares = [&](RowNumber row) {
    context.call.check();
    for (size_t column = 0; column < rows.width; ++column) {
      if (rows.number(row, column) > 0) return true;
    }
    return false;
  };
  Buffer<RowNumber> usable = numbers_where(context.call, rows.count, [&](size_t i) {
    return !needs_shares || has_shares(order->rows[i]);
  });
  for_each_on_threads(context.call, usable.size(),
                      [&](size_t i) { usable[i] = order->rows[usable[i]]; });
  return usable;
}

Points::Points(const Context& context, const Table& table) : distinct_(table) {
  Call& call = context.call;
  Buffer<RowNumber> by_id = rows_by_id(context, table);
  ids_.resize(by_id.size());
  members_.resize(by_id.size());
  for_each_on_threads(call, by_id.size(),
                      [&](size_t rank) { ids_[rank] = table.rows.ids[by_id[rank]]; });
  point_of_ = find_first_equals(call, table.rows, by_id);
  const bool folds =
      by_id.size() < table.rows.count || is_worth_folding(call, table.rows, point_of_);
  Buffer<RowNumber> distinct = numbers_where(
      call, by_id.size(), [&](size_t rank) { return !folds || point_of_[rank] == rank; });
  for_each_on_threads(call, distinct.size(), [&](size_t i) { distinct[i] = by_id[distinct[i]]; });
  if (!folds) {
    for_each_on_threads(call, by_id.size(), [&](size_t rank) { members_[by_id[rank]] = rank; });
    point_of_ = std::move(by_id);
    in_order_ = std::move(distinct);
  } else {
    distinct_ = copy_.emplace(call, table.rows, distinct).table();
    in_order_ = iota_buffer<RowNumber>(call, distinct.size());
    group_members(context);
  }
}

// On entry point_of_ has the rank of each row's first equal.
void Points::group_members(const Context& context) {
  Call& call = context.call;
  RowNumber points = 0;
  for_each_in_order(call, member_count(), [&](size_t rank) {
    point_of_[rank] = point_of_[rank] == rank ? points++ : point_of_[point_of_[rank]];
  });
  starts_ = filled_buffer<RowNumber>(call, count() + 1, 0);
  for_each_in_order(call, member_count(), [&](size_t rank) { ++starts_[point_of_[rank]]; });
  for_each_in_order(call, count(), [&](size_t point) { starts_[point + 1] += starts_[point]; });
  for_each_in_order(call, member_count(), [&](size_t i) {
    const size_t rank = member_count() - 1 - i;
    members_[--starts_[point_of_[rank]]] = rank;
  });

  own_distances_.resize(count());
  for_each_measuring(context, rows(), rows(), count(), 1, [&](size_t point, auto& computer) {
    own_distances_[point] = 0;
    if (weight(point) == 1) return;
    computer.set_query(point);
    own_distances_[point] = computer.distance_to(point);
  });
}

std::optional<double> Points::core_distance(size_t point, std::span<const Neighbour> nearest,
                                            size_t min_points) const {
  if (min_points <= 1) return 0;
  size_t within = 1;
  for (const Neighbour& neighbour : nearest) {
    within += weight(neighbour.row) - (neighbour.row == point ? 1 : 0);
    if (within >= min_points) return neighbour.distance;
  }
  return std::nullopt;
}

Buffer<uint32_t> number_clusters(Call& call, size_t labels, std::span<Membership> members) {
  Buffer<uint32_t> numbers = filled_buffer(call, labels, kNoise);
  uint32_t last = kNoise;
  for_each_in_order(call, members.size(), [&](size_t rank) {
    uint32_t& cluster = members[rank].cluster;
    if (cluster != kNoRow && numbers[cluster] == kNoise) numbers[cluster] = ++last;
    cluster = cluster == kNoRow ? kNoise : numbers[cluster];
  });
  return numbers;
}

}  // namespace pgp::clusters
