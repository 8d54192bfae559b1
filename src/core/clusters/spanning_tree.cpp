// Borůvka's rounds: each component takes the shortest edge that leaves it.
//
// Each point lists the edges to its nearest neighbours, and has a bound below which it has no other
// edge that leaves its component. A component's shortest known edge is its shortest if none of its
// points has a lower bound. Points that have one are open, and only those are searched again.
#include "core/clusters/spanning_tree.h"

#include "core/clusters/components.h"
#include "core/exec/sort.h"

namespace pgp::clusters {
namespace {

class Boruvka {
 public:
  Boruvka(const Context& context, const Points& points, size_t min_points)
      : context_(context),
        call_(context.call),
        points_(points),
        listed_(std::min(points.count(), min_points + listed_neighbours(points.rows()))),
        lists_(points.count() * listed_),
        cores_(points.count()),
        states_(points.count()),
        components_(points.count()),
        sets_(call_, points.count()) {
    list_edges(min_points);
  }

  Buffer<Edge> run() {
    // A search waits until few components can do without it, since larger ones need fewer.
    constexpr size_t kLeastShareOfJoins = 16;
    for (size_t left = points_.count(); left > 1; left = points_.count() - tree_.size()) {
      find_components();
      if (survey() < ceil_div(left, kLeastShareOfJoins)) settle();
      if (!join_settled()) break;
    }
    for_each_in_order(call_, tree_.size(), [&](size_t i) {
      Edge& edge = tree_[i];
      edge = {edge.length, points_.members(edge.from)[0], points_.members(edge.to)[0]};
    });
    for_each_in_order(call_, points_.member_count(), [&](size_t rank) {
      const RowNumber point = points_.point_of(rank);
      const Edge edge{std::max(cores_[point], points_.own_distance(point)),
                      points_.members(point)[0], static_cast<RowNumber>(rank)};
      if (edge.from != edge.to) tree_.push_back(edge);
    });
    return std::move(tree_);
  }

 private:
  struct PointState {
    RowNumber component;
    RowNumber next;  // the edges of its list before this one stay within the component
    double bound;
    Edge shortest;  // of those known to leave the component
  };

  // At the place of its root.
  struct Component {
    Edge shortest;
    size_t open_points;
  };

  // Shortest first. An entry's distance is the length of the edge.
  std::span<Neighbour> list_of(size_t point) { return {&lists_[point * listed_], listed_}; }

  double length_of(size_t point, const Neighbour& other) const {
    return std::max({other.distance, cores_[point], cores_[other.row]});
  }

  void list_edges(size_t min_points) {
    const auto take = [&](size_t point, std::span<const Neighbour> nearest) {
      cores_[point] = points_.core_distance(point, nearest, min_points).value_or(kInfinity);
      std::fill(std::ranges::copy(nearest, list_of(point).begin()).out, list_of(point).end(),
                Neighbour{kInfinity, static_cast<RowNumber>(point)});
      const double bound = listed_ < points_.count() ? list_of(point).back().distance : kInfinity;
      states_[point] = {kNoRow, 0, bound, {}};
    };
    Searcher(context_, points_.table()).search(points_.rows(), {listed_}, take);
    call_.parallel_ranges(
        points_.count(), ceil_div(16384, listed_ + 1), [&](size_t begin, size_t end, unsigned) {
          for (size_t point = begin; point < end; ++point) {
            for (Neighbour& other : list_of(point)) other.distance = length_of(point, other);
            sort_any(call_, list_of(point), [](const Neighbour& a, const Neighbour& b) {
              return a.distance < b.distance;
            });
          }
        });
  }

  void find_components() {
    for_each_on_threads(call_, points_.count(),
                        [&](size_t point) { states_[point].component = sets_.find(point); });
    call_.parallel_ranges(points_.count(), ceil_div(65536, listed_),
                          [&](size_t begin, size_t end, unsigned) {
                            for (size_t point = begin; point < end; ++point) find_shortest(point);
                          });
  }

  void find_shortest(RowNumber point) {
    PointState& state = states_[point];
    const auto leaves = [&](RowNumber to) { return states_[to].component != state.component; };
    if (state.shortest.to != kNoRow && leaves(state.shortest.to)) return;
    const std::span<const Neighbour> list = list_of(point);
    while (state.next < listed_ && !leaves(list[state.next].row)) ++state.next;
    state.shortest = {};
    if (state.next < listed_) {
      state.shortest = {list[state.next].distance, point, list[state.next].row};
    }
  }

  Component& component_of(size_t point) { return components_[states_[point].component]; }
  bool is_root(size_t point) const { return states_[point].component == point; }
  bool is_open(size_t point) { return states_[point].bound < component_of(point).shortest.length; }

  // Finds each component's shortest known edge and its open points. Returns how many have none.
  size_t survey() {
    for_each_on_threads(call_, points_.count(), [&](size_t point) { components_[point] = {}; });
    for_each_in_order(call_, points_.count(), [&](size_t point) {
      const Edge& edge = states_[point].shortest;
      if (!(edge.length < kInfinity)) return;
      for (const RowNumber end : {edge.from, edge.to}) {
        Edge& shortest = component_of(end).shortest;
        if (edge.length < shortest.length) shortest = edge;
      }
    });
    size_t settled = 0;
    for_each_in_order(call_, points_.count(), [&](size_t point) {
      settled += is_root(point) ? 1 : 0;
      if (is_open(point) && component_of(point).open_points++ == 0) --settled;
    });
    return settled;
  }

  // Searches until no component has open points, but for the one with most: the others join it.
  void settle() {
    RowNumber spared = 0;
    for_each_in_order(call_, points_.count(), [&](size_t point) {
      if (components_[point].open_points > components_[spared].open_points) spared = point;
    });
    // The nearest points may all have large core distances, and hide one with a shorter edge.
    for (size_t k = 1; search_open(spared, k); k *= 8) survey();
  }

  // Returns false if there was nothing to search.
  bool search_open(RowNumber spared, size_t k) {
    const auto radius_of = [&](size_t point) {
      const bool asks = states_[point].component != spared && is_open(point);
      return asks ? component_of(point).shortest.length : kNoRadius;
    };
    double widest = kNoRadius;
    for_each_in_order(call_, points_.count(),
                      [&](size_t point) { widest = std::max(widest, radius_of(point)); });
    if (widest < 0) return false;

    // A point is left out if all its edges to other components are too long for any that asks.
    Buffer<Participant> participants;
    Buffer<double> bounds(points_.count());
    for_each_in_order(call_, points_.count(), [&](size_t point) {
      const PointState& state = states_[point];
      bounds[point] = widest;
      const double least = std::min(state.bound, state.shortest.length);
      if (least >= widest) return;
      participants.push_back(
          {static_cast<RowNumber>(point), state.component, radius_of(point), least});
    });
    search_across(context_, points_, std::move(participants), k, [&](const Crossing& found) {
      Edge& shortest = states_[found.point].shortest;
      double& bound = bounds[found.point];
      bound = std::min(bound, found.frontier);
      for (const Neighbour& other : found.nearest) {
        const double length = length_of(found.point, other);
        bound = std::min(bound, length);
        if (length < shortest.length) shortest = {length, found.point, other.row};
      }
    });
    for_each_on_threads(call_, points_.count(), [&](size_t point) {
      if (radius_of(point) >= 0)
        states_[point].bound = std::max(states_[point].bound, bounds[point]);
    });
    return true;
  }

  // Edges that close a cycle here are all equally long, so any of them may be dropped.
  bool join_settled() {
    const size_t before = tree_.size();
    for_each_in_order(call_, points_.count(), [&](size_t point) {
      const auto& [edge, open_points] = components_[point];
      if (open_points == 0 && edge.to != kNoRow && sets_.unite(edge.from, edge.to)) {
        tree_.push_back(edge);
      }
    });
    return tree_.size() > before;
  }

  const Context& context_;
  Call& call_;
  const Points& points_;
  size_t listed_;
  Buffer<Neighbour> lists_;
  Buffer<double> cores_;
  Buffer<PointState> states_;
  Buffer<Component> components_;
  DisjointSets sets_;
  Buffer<Edge> tree_;
};

}  // namespace

Buffer<Edge> spanning_tree(const Context& context, const Points& points, size_t min_points) {
  return Boruvka(context, points, min_points).run();
}

}  // namespace pgp::clusters
