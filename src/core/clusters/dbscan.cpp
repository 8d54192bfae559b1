// DBSCAN in memory that does not grow with the number of near pairs.
//
// One search lists a few neighbours of each point, which shows the cores and joins most of them. A
// pair that is on neither point's list is between two crowded points, whose lists are full. Those
// then search across the components, until none finds another.
#include "core/clusters/components.h"

namespace pgp::clusters {
namespace {

class Dbscan {
 public:
  Dbscan(const Context& context, const Points& points, double max_distance, size_t min_points)
      : context_(context),
        call_(context.call),
        points_(points),
        max_distance_(max_distance),
        listed_(listed_neighbours(points.rows())),
        lists_(points.count() * listed_),
        are_cores_(points.count()),
        nearest_cores_(points.count()),
        sets_(call_, points.count()) {
    touch_on_threads(call_, std::span(lists_));
    list_neighbours(min_points);
    join_listed();
    join_crowded();
    attach_crowded();
  }

  Buffer<Membership> members() {
    Buffer<Membership> members = list_members(call_, points_, [&](size_t rank, RowNumber point) {
      const double is_core = are_cores_[point];
      const RowNumber core = nearest_cores_[point];
      if (core == kNoRow) return std::pair(kNoRow, is_core);
      // A row that is not even near its equals is near no row.
      const bool is_alone = !(points_.own_distance(point) <= max_distance_);
      return std::pair<RowNumber, double>(is_alone ? rank : points_.members(sets_.find(core))[0],
                                          is_core);
    });
    number_clusters(call_, members.size(), members);
    return members;
  }

 private:
  // Nearest first, and filled up with kNoRow.
  std::span<RowNumber> list_of(size_t point) { return {&lists_[point * listed_], listed_}; }
  bool is_crowded(size_t point) { return list_of(point).back() != kNoRow; }

  void list_neighbours(size_t min_points) {
    const size_t needed = min_points <= points_.member_count() ? min_points : 0;
    const auto take = [&](size_t point, std::span<const Neighbour> nearest) {
      are_cores_[point] = points_.core_distance(point, nearest, min_points) ? 1 : 0;
      for (size_t i = 0; i < listed_; ++i) {
        list_of(point)[i] = i < nearest.size() ? nearest[i].row : kNoRow;
      }
    };
    Searcher(context_, points_.table())
        .search(points_.rows(), {std::max(listed_, needed), max_distance_}, take);
  }

  void join_listed() {
    for_each_on_threads(call_, points_.count(), [&](size_t point) {
      RowNumber& nearest = nearest_cores_[point] = are_cores_[point] != 0 ? point : kNoRow;
      for (const RowNumber other : list_of(point)) {
        if (other == kNoRow || are_cores_[other] == 0) continue;
        if (nearest == kNoRow) nearest = other;
        if (nearest == point) sets_.unite(point, other);
      }
    });
  }

  // A point that asks and finds nothing takes no further part. The largest component does not ask,
  // since the others find it.
  void join_crowded() {
    Buffer<uint8_t> may_cross(points_.count());
    for_each_on_threads(call_, points_.count(), [&](size_t point) {
      may_cross[point] = is_crowded(point) ? are_cores_[point] : 0;
    });
    for (std::atomic<bool> has_joined = true; has_joined.exchange(false);) {
      const Buffer<RowNumber> left =
          numbers_where(call_, points_.count(), [&](size_t point) { return may_cross[point]; });
      Buffer<Participant> participants(left.size());
      Buffer<RowNumber> sizes = filled_buffer<RowNumber>(call_, points_.count(), 0);
      touch_on_threads(call_, std::span(participants));
      for_each_on_threads(call_, left.size(), [&](size_t i) {
        participants[i] = {left[i], sets_.find(left[i]), max_distance_, kNoRadius};
      });
      RowNumber largest = 0;
      for_each_in_order(call_, left.size(), [&](size_t i) {
        const RowNumber component = participants[i].component;
        if (++sizes[component] > sizes[largest]) largest = component;
      });
      for_each_on_threads(call_, left.size(), [&](size_t i) {
        if (participants[i].component == largest) {
          participants[i].radius = kNoRadius;
        } else {
          may_cross[left[i]] = 0;
        }
      });
      search_across(context_, points_, std::move(participants), 1, [&](const Crossing& found) {
        if (found.nearest.empty()) return;
        may_cross[found.point] = 1;
        if (sets_.unite(found.point, found.nearest[0].row)) has_joined = true;
      });
    }
  }

  // Where min_points exceeds the lists, a point's nearest core may be beyond the end of its list.
  void attach_crowded() {
    const Buffer<RowNumber> asking = numbers_where(call_, points_.count(), [&](size_t point) {
      return nearest_cores_[point] == kNoRow && is_crowded(point);
    });
    if (asking.empty()) return;
    const Buffer<RowNumber> cores =
        numbers_where(call_, points_.count(), [&](size_t point) { return are_cores_[point]; });
    const GatheredRows table(call_, points_.rows(), cores);
    const GatheredRows queries(call_, points_.rows(), asking);
    const auto attach = [&](size_t i, std::span<const Neighbour> nearest) {
      if (!nearest.empty()) nearest_cores_[asking[i]] = cores[nearest[0].row];
    };
    Searcher(context_, table.table()).search(queries.table().rows, {1, max_distance_}, attach);
  }

  const Context& context_;
  Call& call_;
  const Points& points_;
  double max_distance_;
  size_t listed_;
  Buffer<RowNumber> lists_;
  Buffer<uint8_t> are_cores_;
  Buffer<RowNumber> nearest_cores_;  // a core's is itself
  DisjointSets sets_;
};

}  // namespace

Buffer<Membership> dbscan(const Context& context, const Table& table, double max_distance,
                          size_t min_points) {
  const Points points(context, table);
  return Dbscan(context, points, max_distance, min_points).members();
}

}  // namespace pgp::clusters
