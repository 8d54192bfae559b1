// Where k-means starts if it is given no centres.
#pragma once

#include "core/clusters/nearest_centres.h"

namespace pgp::clusters {

// At most k points, which follow from the seed and from the rows in the order of their ids.
Buffer<RowNumber> draw_centres(const Context& context, const Points& points,
                               NearestCentres& nearest, size_t k, uint64_t seed);

// The numbers of those rows as doubles, end to end.
Buffer<double> numbers_of(Call& call, const Rows& rows, std::span<const RowNumber> chosen);

}  // namespace pgp::clusters
