// DBSCAN and HDBSCAN against their definitions, worked on the matrix of all distances.
#include "clusters/fixture.h"
#include "core/clusters/spanning_tree.h"

namespace pgp::clusters::test {
namespace {

using Group = std::vector<size_t>;

// The connected components of `rows`, in the order of their first rows.
template <class AreJoined>
std::vector<Group> components_of(Group rows, const AreJoined& are_joined) {
  std::vector<Group> components;
  while (!rows.empty()) {
    Group& own = components.emplace_back(1, rows[0]);
    rows.erase(rows.begin());
    for (size_t i = 0; i < own.size(); ++i) {
      std::erase_if(rows, [&](size_t row) {
        const bool joins = are_joined(own[i], row);
        if (joins) own.push_back(row);
        return joins;
      });
    }
  }
  return components;
}

std::vector<double> core_distances(const Distances& all, size_t min_points) {
  std::vector<double> cores;
  for (size_t row = 0; row < all.count(); ++row) {
    std::vector<double> distances = all.between[row];
    distances[row] = 0;
    std::ranges::sort(distances);
    cores.push_back(min_points <= all.count() ? distances[min_points - 1] : kInfinity);
  }
  return cores;
}

// Returns the number of clusters.
size_t expect_dbscan(Clustering& on, const Distances& all, double radius, size_t min_points) {
  SCOPED_TRACE(concat(on.space.signature(), ", within ", radius, ", ", min_points, " points"));
  const std::vector<double> core_distance = core_distances(all, min_points);
  Group cores;
  std::vector<double> are_cores(all.count());
  for (size_t row = 0; row < all.count(); ++row) {
    if (core_distance[row] > radius) continue;
    cores.push_back(row);
    are_cores[row] = 1;
  }
  const auto is_near = [&](size_t a, size_t b) { return all.between[a][b] <= radius; };
  const std::vector<Group> components = components_of(cores, is_near);
  std::vector<int> labels(all.count(), -1);
  for (size_t i = 0; i < components.size(); ++i) {
    for (const size_t row : components[i]) labels[row] = static_cast<int>(i);
  }
  for (size_t row = 0; row < all.count() && !cores.empty(); ++row) {
    const size_t core = std::ranges::min(cores, {}, [&](size_t i) { return all.between[row][i]; });
    if (are_cores[row] == 0 && is_near(row, core)) labels[row] = labels[core];
  }
  expect_members(dbscan(on.context, on.table(), radius, min_points), all.ids, labels, are_cores);
  return components.size();
}

// Splits the rows from the top down, as the paper does.
class PlainHdbscan {
 public:
  PlainHdbscan(const Distances& all, size_t min_size, size_t min_points)
      : labels(all.count(), -1),
        strengths(all.count()),
        all_(all),
        min_size_(min_size),
        cores_(core_distances(all, min_points)),
        exits_(all.count()) {
    Group rows(all.count());
    std::iota(rows.begin(), rows.end(), 0);
    // Prim's algorithm, whose tree has the components of the whole graph at every length.
    std::vector<double> nearest(all.count(), kInfinity);
    parents_.resize(all.count());
    for (Group left = rows; !left.empty();) {
      const size_t added = std::ranges::min(left, {}, [&](size_t row) { return nearest[row]; });
      std::erase(left, added);
      order_.push_back(added);
      if (added != 0) lengths.push_back(nearest[added]);
      for (const size_t row : left) {
        if (length_of(added, row) >= nearest[row]) continue;
        nearest[row] = length_of(added, row);
        parents_[row] = added;
      }
    }
    std::ranges::sort(lengths);
    follow(order_, kInfinity, true);
  }

  std::vector<double> lengths;  // of the tree's edges, ascending
  std::vector<int> labels;
  std::vector<double> strengths;

 private:
  double length_of(size_t a, size_t b) const {
    return std::max({all_.between[a][b], cores_[a], cores_[b]});
  }

  // `rows` are a subtree, parents first. Cuts all of its longest edges, and returns their length.
  double cut(const Group& rows, std::vector<Group>& parts) const {
    double longest = 0;
    for (const size_t row : std::span(rows).subspan(1)) {
      longest = std::max(longest, length_of(row, parents_[row]));
    }
    std::vector<size_t> part_of(all_.count());
    for (const size_t row : rows) {
      const bool starts = row == rows[0] || length_of(row, parents_[row]) == longest;
      part_of[row] = starts ? parts.size() : part_of[parents_[row]];
      if (starts) parts.emplace_back();
      parts[part_of[row]].push_back(row);
    }
    return longest;
  }

  // Labels the best selection within a cluster, and returns its stability.
  long double follow(const Group& cluster, double birth, bool is_root) {
    long double own = 0;
    double length = birth;
    std::vector<Group> large{cluster};
    while (large.size() == 1) {
      const Group rows = std::exchange(large, {})[0];
      const double before = std::exchange(length, cut(rows, large));
      own += rows.size() * (1.0L / length - 1.0L / before);
      for (const size_t row : rows) exits_[row] = length;
      std::erase_if(large, [&](const Group& part) { return part.size() < min_size_; });
    }
    long double below = 0;
    for (const Group& child : large) below += follow(child, length, false);
    if (is_root || below > own) return below;
    for (const size_t row : cluster) {
      labels[row] = static_cast<int>(cluster[0]);
      strengths[row] = exits_[row] <= length ? 1 : length / exits_[row];
    }
    return own;
  }

  const Distances& all_;
  size_t min_size_;
  std::vector<double> cores_;
  std::vector<double> exits_;
  Group order_;
  Group parents_;
};

// Returns the number of clusters.
size_t expect_hdbscan(Clustering& on, const Distances& all, size_t min_size, size_t min_points) {
  SCOPED_TRACE(concat(on.space.signature(), ", size ", min_size, ", ", min_points, " points"));
  const PlainHdbscan plain(all, min_size, min_points);
  std::vector<double> lengths;
  for (const Edge& edge : spanning_tree(on.context, Points(on.context, on.table()), min_points)) {
    lengths.push_back(edge.length);
  }
  std::ranges::sort(lengths);
  EXPECT_EQ(lengths, plain.lengths);
  const Buffer<Membership> members = hdbscan(on.context, on.table(), min_size, min_points);
  expect_members(members, all.ids, plain.labels, plain.strengths);
  return std::ranges::max(members, {}, &Membership::cluster).cluster;
}

// The distance below which so many of the pairs lie.
double quantile(const Distances& all, double share) {
  std::vector<double> distances;
  for (size_t row = 0; row < all.count(); row += 17) {
    distances.insert(distances.end(), all.between[row].begin(), all.between[row].end());
  }
  std::ranges::sort(distances);
  return distances[static_cast<size_t>(share * static_cast<double>(distances.size()))];
}

using Density = DeviceTest;
ON_BOTH_DEVICES(Density);

TEST_P(Density, EveryMetricFollowsTheDefinitions) {
  for (const Scenario& scenario : scenarios_of_every_metric(1, 300)) {
    Clustering on(GetParam(), scenario);
    const Distances all(on);
    for (const size_t min_points : {1, 4, 40}) {
      for (const double share : {0.0, 0.04, 0.15}) {
        expect_dbscan(on, all, quantile(all, share), min_points);
      }
      expect_hdbscan(on, all, std::max<size_t>(min_points / 2, 3), min_points);
    }
  }
}

TEST_P(Density, EqualRowsThatAreNotFoldedFollowThemToo) {
  for (const Metric metric : {Metric::kL2, Metric::kCosine}) {
    Clustering on(GetParam(), scenario_with_few_repeats(metric));
    const Distances all(on);
    ASSERT_EQ(Points(on.context, on.table()).count(), all.count());
    for (const size_t min_points : {1, 4, 40}) {
      for (const double share : {0.0, 0.1})
        expect_dbscan(on, all, quantile(all, share), min_points);
      expect_hdbscan(on, all, 3, min_points);
    }
  }
}

// Tight groups hold all of each other's nearest neighbours, so only a search joins two of them.
TEST_P(Density, GroupsThatNoListJoinsAreJoined) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    const size_t width = seed % 3 == 2 ? 10 : 2 + seed % 3;
    Numbers numbers = grouped_numbers(seed, 1300, width, 22, 8);
    std::mt19937 random(seed);
    for (size_t i = 0; seed % 2 == 1 && i < numbers.size(); ++i) {
      numbers[i][0] += std::ldexp(static_cast<double>(random() % 1024), -10);
    }
    Clustering on(GetParam(), {numbers}, seed, {.threads = 1 + seed % 3});
    const Distances all(on);
    size_t most_clusters = 0;
    for (const double share : {0.02, 0.045, 0.07, 0.12}) {
      for (const size_t min_points : {1, 45}) {
        most_clusters =
            std::max(most_clusters, expect_dbscan(on, all, quantile(all, share), min_points));
      }
    }
    EXPECT_GT(most_clusters, 10U);
    for (const size_t min_points : {1, 5, 30})
      EXPECT_GT(expect_hdbscan(on, all, 20, min_points), 5U);
  }
}

// Each group first finds its partner, which hides the next pair.
TEST_P(Density, PairsOfGroupsJoinInLaterRounds) {
  Numbers numbers;
  for (const double place : {0, 10, 35, 45, 73, 83, 108, 118, 200}) {
    for (int i = 0; i < 20; ++i) numbers.push_back({place + i / 64.0});
  }
  Clustering on(GetParam(), {numbers});
  EXPECT_EQ(expect_dbscan(on, Distances(on), 30, 5), 2U);
}

TEST_P(Density, FewRowsAndExtremeDistances) {
  const std::vector<Numbers> tables{
      {{1}, {2}},
      Numbers(12, {3}),
      {{-1.7e308}, {-1.6e308}, {-1.65e308}, {1.7e308}, {1.6e308}, {1.65e308}},
      {{0}, {5e-324}, {1e-323}, {1e-300}, {2e-300}, {3e-300}, {1}}};
  for (const Numbers& numbers : tables) {
    Clustering on(GetParam(), {numbers, {}, true});
    const Distances all(on);
    for (const size_t min_points : {1, 2, 3, 99}) {
      for (const double radius : {0.0, 1e-300, 1.0, 1e307}) {
        expect_dbscan(on, all, radius, min_points);
      }
      const PlainHdbscan plain(all, 2, min_points);
      expect_members(hdbscan(on.context, on.table(), 2, min_points), all.ids, plain.labels,
                     plain.strengths);
    }
  }
}

TEST(Dbscan, MemoryDoesNotGrowWithTheNearPairs) {
  Numbers numbers;
  for (int i = 0; i < 6000; ++i) numbers.push_back({i % 2 * 1e4 + i});
  Clustering on(On::kCpu, {numbers});
  on.call.memory(Location::kHost)->set_limit(6 * kMiB);
  const Buffer<Membership> members = dbscan(on.context, on.table(), 4000, 100);
  for (size_t i = 0; i < numbers.size(); ++i) ASSERT_EQ(members[i].cluster, 1 + i % 2);
}

}  // namespace
}  // namespace pgp::clusters::test
