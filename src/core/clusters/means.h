// The centre of some points: their mean, or under cosine their mean direction.
#pragma once

#include "core/clusters/points.h"

namespace pgp::clusters {

struct Labelled {
  RowNumber centre;
  RowNumber point;
};

// Moves each centre that `members` name to the mean of its points. They are sorted by centre, and
// then by id. Sums follow that order, so neither the threads nor the table's order change a bit.
void move_to_means(const Context& context, const Points& points, std::span<const Labelled> members,
                   std::span<double> centres);

// The span between two centres; see Assignment. A search would round one of them to the rows' type.
double span_between(const match::Space& space, std::span<const double> from,
                    std::span<const double> to);

// Under cosine, brings each centre to length 1.
void normalise_centres(const Context& context, std::span<double> centres, size_t width);

}  // namespace pgp::clusters
