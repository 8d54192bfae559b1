// The rows that are clustered: in the order of their ids, with equal rows folded into one point.
#pragma once

#include "core/clusters/clusters.h"
#include "core/exec/fresh_memory.h"
#include "core/exec/loops.h"

namespace pgp::clusters {

using match::kInfinity;
using match::Neighbour;
using match::RowNumber;
using match::Rows;

inline constexpr RowNumber kNoRow = UINT32_MAX;

// Calls body(i) for each i below `count`, on the call's threads. For steps of under a microsecond.
template <class Body>
void for_each_on_threads(Call& call, size_t count, const Body& body) {
  call.parallel_ranges(count, 4096, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) body(i);
  });
}

// The same in order, on the current thread.
template <class Body>
void for_each_in_order(Call& call, size_t count, const Body& body) {
  for (size_t i = 0; i < count; ++i) {
    if (i % 4096 == 0) call.check();
    body(i);
  }
}

// The numbers below `count` of which is_wanted() is true, ascending. It is called once for each, on
// the call's threads.
template <class IsWanted>
Buffer<RowNumber> numbers_where(Call& call, size_t count, const IsWanted& is_wanted) {
  constexpr size_t kGrain = 16384;
  Buffer<uint8_t> are_wanted(count);
  Buffer<size_t> starts(ceil_div(count, kGrain) + 1, 0);
  call.parallel_ranges(count, kGrain, [&](size_t begin, size_t end, unsigned) {
    size_t found = 0;
    for (size_t i = begin; i < end; ++i) found += are_wanted[i] = is_wanted(i) ? 1 : 0;
    starts[begin / kGrain + 1] = found;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Buffer<RowNumber> numbers(starts.back());
  call.parallel_ranges(count, kGrain, [&](size_t i, size_t /*end*/, unsigned) {
    const size_t last = starts[i / kGrain + 1];
    for (size_t next = starts[i / kGrain]; next < last; next += are_wanted[i++]) numbers[next] = i;
  });
  return numbers;
}

// Calls body(i, computer) on the call's threads, for steps that measure about `pairs` distances
// from `queries` to `table`.
template <class Body>
void for_each_measuring(const Context& context, const Rows& table, const Rows& queries,
                        size_t count, size_t pairs, const Body& body) {
  const size_t grain = ceil_div(131072, std::max<size_t>(pairs, 1) * (table.width + 32));
  context.call.parallel_ranges(count, grain, [&](size_t begin, size_t end, unsigned) {
    match::DistanceComputer computer(context.space, table, queries);
    for (size_t i = begin; i < end; ++i) body(i, computer);
  });
}

// A copy of some rows, side by side as a search wants them.
class GatheredRows : public Input {
 public:
  GatheredRows(Call& call, const Rows& from, std::span<const RowNumber> chosen);

  Table table() const { return {rows_, this}; }
  size_t bytes() const override { return values_.bytes() + codes_.bytes() + ids_.bytes(); }
  // They may change until the first search.
  std::span<int64_t> ids() { return ids_; }

 private:
  Buffer<std::byte> values_;
  Buffer<Code> codes_;
  Buffer<int64_t> ids_;
  Rows rows_;
};

using TakeNeighbours = FunctionRef<void(size_t query, std::span<const Neighbour> nearest)>;

// Searches one table, any number of times.
class Searcher {
 public:
  Searcher(const Context& context, const Table& table)
      : context_(context), table_(table), processors_(context.make_processors()) {}

  // Calls `take` once for each query, on any thread.
  void search(const Rows& queries, const match::Goal& goal, TakeNeighbours take);

 private:
  const Context& context_;
  Table table_;
  Processors<match::Processor> processors_;
};

// The rows that the metric can use, in the order of their ids. A row's place here is its rank.
Buffer<RowNumber> rows_by_id(const Context& context, const Table& table);

// The distinct rows of a table. Each has the smallest id of its members, the rows that equal it.
// Equal rows would all tie in a search, which would then measure every pair of them. In a large
// table with few equal rows, each row stays a point of its own.
class Points : Immovable {
 public:
  Points(const Context& context, const Table& table);

  const Table& table() const { return distinct_; }
  const Rows& rows() const { return distinct_.rows; }
  size_t count() const { return distinct_.rows.count; }

  size_t member_count() const { return ids_.size(); }
  int64_t id_of(size_t rank) const { return ids_[rank]; }
  RowNumber point_of(size_t rank) const { return point_of_[rank]; }
  // The points in the order of their ids.
  std::span<const RowNumber> in_order() const { return in_order_; }
  // Ascending ranks.
  std::span<const RowNumber> members(size_t point) const {
    return {members_.data() + (copy_ ? starts_[point] : point), weight(point)};
  }
  size_t weight(size_t point) const { return copy_ ? starts_[point + 1] - starts_[point] : 1; }

  // The distance between two members of a point. It is not 0 for rows that have no direction.
  double own_distance(size_t point) const { return copy_ ? own_distances_[point] : 0; }
  // The distance within which a member of `point` has `min_points` rows, itself included. Nothing
  // if its `nearest` points, the point itself among them, have too few.
  std::optional<double> core_distance(size_t point, std::span<const Neighbour> nearest,
                                      size_t min_points) const;

 private:
  void group_members(const Context& context);

  Table distinct_;
  Buffer<int64_t> ids_;
  Buffer<RowNumber> point_of_;
  Buffer<RowNumber> in_order_;
  Buffer<RowNumber> members_;
  // A table that is not folded needs none of these.
  std::optional<GatheredRows> copy_;
  Buffer<RowNumber> starts_;
  Buffer<double> own_distances_;
};

// Numbers the clusters by their smallest ids. On entry a row's cluster
// is any label below `labels`, or kNoRow for noise. Returns each label's number, or kNoise.
Buffer<uint32_t> number_clusters(Call& call, size_t labels, std::span<Membership> members);

// The rows with their ids. describe(rank, point) gives the label of a cluster, and the measure.
template <class Describe>
Buffer<Membership> list_members(Call& call, const Points& points, const Describe& describe) {
  Buffer<Membership> members(points.member_count());
  touch_on_threads(call, std::span(members));
  for_each_on_threads(call, members.size(), [&](size_t rank) {
    const auto [label, measure] = describe(rank, points.point_of(rank));
    members[rank] = {points.id_of(rank), measure, label};
  });
  return members;
}

}  // namespace pgp::clusters
