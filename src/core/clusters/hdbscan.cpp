// HDBSCAN's hierarchy, built from the shortest edges of the spanning tree up, and its selection.
//
// All edges of one length are taken at once. So the hierarchy is that of the connected components
// at each length, which is the same for every minimum spanning tree.
#include "core/clusters/components.h"
#include "core/clusters/spanning_tree.h"
#include "core/exec/sort.h"

namespace pgp::clusters {
namespace {

// The λ of the paper. Long double has the range for every length but 0.
long double density_at(double length) { return 1 / static_cast<long double>(length); }

// The clusters of the condensed tree, children before their parents.
class Hierarchy {
 public:
  Hierarchy(Call& call, size_t rows, size_t min_size, Buffer<Edge> edges)
      : call_(call),
        min_size_(min_size),
        sets_(call, rows),
        parts_(rows),
        next_rows_(iota_buffer<RowNumber>(call, rows)),
        exits_(rows) {
    for_each_on_threads(call, rows, [&](size_t row) { parts_[row] = {1, kNoRow}; });
    // The rows that no finite edge joins meet at an infinite length.
    DisjointSets joined(call, rows);
    for_each_in_order(call, edges.size(),
                      [&](size_t i) { joined.unite(edges[i].from, edges[i].to); });
    for_each_in_order(call, rows, [&](RowNumber row) {
      if (joined.unite(0, row)) edges.push_back({kInfinity, 0, row});
    });
    parallel_sort(call, std::span(edges),
                  [](const Edge& a, const Edge& b) { return a.length < b.length; });
    for (size_t begin = 0, end = 0; begin < edges.size(); begin = end) {
      for (; end < edges.size() && edges[end].length == edges[begin].length; ++end) call.check();
      add_level(std::span(edges).subspan(begin, end - begin));
    }
    select();
  }

  size_t cluster_count() const { return clusters_.size(); }

  // The row's selected cluster or kNoRow, and its strength.
  std::pair<RowNumber, double> membership(size_t row) const {
    const RowNumber selected = clusters_[exits_[row].cluster].selected;
    if (selected == kNoRow) return {kNoRow, 0};
    const double shortest = clusters_[selected].shortest;
    return {selected, exits_[row].length <= shortest ? 1 : shortest / exits_[row].length};
  }

 private:
  struct Cluster {
    double shortest;  // the length below which it splits or ends
    double length;    // up to which its stability has been summed
    long double stability = 0;
    long double below = 0;  // the stability of the best selection among its descendants
    RowNumber parent = kNoRow;
    RowNumber selected = kNoRow;  // itself or an ancestor

    long double best() const { return std::max(stability, below); }
  };

  // A connected component, at the place of its root.
  struct Part {
    RowNumber size;
    RowNumber cluster;  // kNoRow while it has fewer than min_size rows
  };

  // Where a row falls out of the hierarchy.
  struct Exit {
    double length;
    RowNumber cluster;
  };

  // A part that an edge of the current level touches.
  struct Joining {
    RowNumber root;
    RowNumber new_root;
  };

  void add_level(std::span<const Edge> edges) {
    joinings_.clear();
    for_each_in_order(call_, edges.size(), [&](size_t i) {
      for (const RowNumber end : {edges[i].from, edges[i].to}) {
        joinings_.push_back({sets_.find(end), kNoRow});
      }
    });
    for (const Edge& edge : edges) {
      call_.check();
      sets_.unite(edge.from, edge.to);
    }
    for (Joining& joining : joinings_) {
      call_.check();
      joining.new_root = sets_.find(joining.root);
    }
    sort_any(call_, std::span(joinings_), [](const Joining& a, const Joining& b) {
      return std::pair(a.new_root, a.root) < std::pair(b.new_root, b.root);
    });
    for (size_t i = 0; i < joinings_.size();) {
      roots_.clear();
      for (const RowNumber root = joinings_[i].new_root;
           i < joinings_.size() && joinings_[i].new_root == root; ++i) {
        call_.check();
        if (roots_.empty() || roots_.back() != joinings_[i].root)
          roots_.push_back(joinings_[i].root);
      }
      join(roots_, edges[0].length);
    }
  }

  // Makes one part of several. A root is its part's first row, so `roots` have an order that does
  // not depend on the tree, and neither do the sums here.
  void join(std::span<const RowNumber> roots, double length) {
    Part whole{0, kNoRow};
    size_t large_parts = 0;
    for (const RowNumber root : roots) {
      call_.check();
      const Part part = parts_[root];
      whole.size += part.size;
      if (part.cluster == kNoRow) continue;
      Cluster& cluster = clusters_[part.cluster];
      cluster.stability += part.size * (density_at(cluster.length) - density_at(length));
      cluster.length = length;
      whole.cluster = part.cluster;
      ++large_parts;
    }
    if (whole.size >= min_size_ && large_parts != 1) {
      whole.cluster = clusters_.size();
      clusters_.push_back({length, length});
    }
    for (const RowNumber root : roots) {
      const RowNumber own = parts_[root].cluster;
      if (whole.cluster == kNoRow) {
        std::swap(next_rows_[roots[0]], next_rows_[root]);
      } else if (own == kNoRow) {
        set_exits(root, {length, whole.cluster});
      } else if (own != whole.cluster) {
        clusters_[own].parent = whole.cluster;
        clusters_[whole.cluster].below += clusters_[own].best();
      }
    }
    parts_[roots[0]] = whole;
  }

  void set_exits(RowNumber root, const Exit& exit) {
    RowNumber row = root;
    do {
      call_.check();
      exits_[row] = exit;
      row = next_rows_[row];
    } while (row != root);
  }

  // By excess of mass. The cluster of all rows is never selected.
  void select() {
    for_each_in_order(call_, clusters_.size(), [&](size_t i) {
      const size_t own = clusters_.size() - 1 - i;
      Cluster& cluster = clusters_[own];
      if (cluster.parent == kNoRow) return;
      cluster.selected = clusters_[cluster.parent].selected;
      if (cluster.selected == kNoRow && cluster.stability >= cluster.below) cluster.selected = own;
    });
  }

  Call& call_;
  size_t min_size_;
  DisjointSets sets_;
  Buffer<Part> parts_;
  Buffer<RowNumber> next_rows_;  // the rows of a small part form a ring
  Buffer<Exit> exits_;
  Buffer<Cluster> clusters_;
  Buffer<Joining> joinings_;
  Buffer<RowNumber> roots_;
};

}  // namespace

Buffer<Membership> hdbscan(const Context& context, const Table& table, size_t min_size,
                           size_t min_points) {
  Call& call = context.call;
  const Points points(context, table);
  const size_t rows = points.member_count();
  std::optional<Hierarchy> hierarchy;
  // Otherwise there is no room for two clusters.
  if (min_size <= rows / 2 && min_points <= rows) {
    Buffer<Edge> edges = spanning_tree(context, points, min_points);
    call.begin_phase("selecting clusters");
    hierarchy.emplace(call, rows, min_size, std::move(edges));
  }
  Buffer<Membership> members = list_members(call, points, [&](size_t rank, RowNumber) {
    return hierarchy ? hierarchy->membership(rank) : std::pair(kNoRow, 0.0);
  });
  number_clusters(call, hierarchy ? hierarchy->cluster_count() : 0, members);
  return members;
}

}  // namespace pgp::clusters
