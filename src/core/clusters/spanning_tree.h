// The minimum spanning tree on which HDBSCAN's hierarchy rests.
#pragma once

#include "core/clusters/points.h"

namespace pgp::clusters {

struct Edge {
  double length = kInfinity;
  RowNumber from = kNoRow;
  RowNumber to = kNoRow;
};

// A minimum spanning tree of the rows, which are named by their ranks. An edge's length is the
// mutual reachability: the largest of the two rows' distance and their core distances. Infinite
// edges may be left out.
Buffer<Edge> spanning_tree(const Context& context, const Points& points, size_t min_points);

}  // namespace pgp::clusters
