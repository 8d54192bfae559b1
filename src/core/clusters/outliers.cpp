// The mean distance to the nearest rows, and the local outlier factor.
#include "core/clusters/points.h"
#include "core/exec/sort.h"

namespace pgp::clusters {
namespace {

const double kNoScore = std::nan("");

// The mean of term(neighbour), summed in their order. NaN if there are none.
template <class Term>
double mean_over(std::span<const Neighbour> neighbours, const Term& term) {
  long double sum = 0;
  for (const Neighbour& neighbour : neighbours) sum += term(neighbour);
  return neighbours.empty() ? kNoScore : static_cast<double>(sum / neighbours.size());
}

double mean_distance(std::span<const Neighbour> neighbours) {
  return mean_over(neighbours, [](const Neighbour& other) { return other.distance; });
}

// Finds the nearest rows through their points. A Neighbour here names a row by its rank.
class RowSearch {
 public:
  RowSearch(const Context& context, const Points& points)
      : call_(context.call),
        points_(points),
        searcher_(context, points.table()),
        lists_(call_.threads()) {}

  // The k nearest rows for each query.
  void search(const Rows& queries, size_t k, TakeNeighbours take) {
    searcher_.search(queries, {k}, [&](size_t query, std::span<const Neighbour> nearest) {
      take(query, members_of(nearest, k));
    });
  }

  // The k nearest other rows for each row.
  void search_own(size_t k, TakeNeighbours take) {
    Vector<Buffer<Neighbour>> others_of_thread(call_.threads());
    search(points_.rows(), k + 1, [&](size_t point, std::span<const Neighbour> nearest) {
      Buffer<Neighbour>& others = others_of_thread[ThreadPool::current_thread()];
      for (const RowNumber rank : points_.members(point)) {
        call_.check();
        others.clear();
        for (const Neighbour& other : nearest) {
          if (other.row != rank && others.size() < k) others.push_back(other);
        }
        take(rank, others);
      }
    });
  }

 private:
  std::span<const Neighbour> members_of(std::span<const Neighbour> nearest, size_t k) {
    Buffer<Neighbour>& rows = lists_[ThreadPool::current_thread()];
    rows.clear();
    bool is_sorted = true;
    for (const Neighbour& point : nearest) {
      const bool ties = !rows.empty() && rows.back().distance == point.distance;
      if (rows.size() >= k && !ties) break;
      const std::span<const RowNumber> members = points_.members(point.row);
      is_sorted = is_sorted && (!ties || rows.back().row < members[0]);
      for (const RowNumber rank : members.first(std::min(members.size(), k))) {
        rows.push_back({point.distance, rank});
      }
    }
    if (!is_sorted) {
      sort_any(call_, std::span(rows), [](const Neighbour& a, const Neighbour& b) {
        return std::pair(a.distance, a.row) < std::pair(b.distance, b.row);
      });
    }
    return std::span(rows).first(std::min(rows.size(), k));
  }

  Call& call_;
  const Points& points_;
  Searcher searcher_;
  Vector<Buffer<Neighbour>> lists_;  // for each thread
};

// How densely the rows of the table lie, in the terms of Breunig et al.
class LocalDensities {
 public:
  LocalDensities(Call& call, RowSearch& search, size_t rows, size_t k)
      : call_(call), k_(k), lists_(rows * k), sizes_(rows), k_distances_(rows), reaches_(rows) {
    search.search_own(k, [&](size_t rank, std::span<const Neighbour> nearest) {
      std::ranges::copy(nearest, lists_.data() + rank * k);
      sizes_[rank] = nearest.size();
      k_distances_[rank] = nearest.empty() ? kNoScore : nearest.back().distance;
    });
    for_each_list([&](size_t rank, auto nearest) { reaches_[rank] = mean_reach(nearest); });
  }

  template <class Visit>
  void for_each_list(const Visit& visit) const {
    call_.parallel_ranges(sizes_.size(), ceil_div(65536, k_ + 1),
                          [&](size_t begin, size_t end, unsigned) {
                            for (size_t rank = begin; rank < end; ++rank) {
                              visit(rank, std::span(lists_.data() + rank * k_, sizes_[rank]));
                            }
                          });
  }

  // A density is the inverse of a mean reach, and two infinite ones are equal.
  double outlier_factor(std::span<const Neighbour> nearest) const {
    const double own = mean_reach(nearest);
    return mean_over(nearest, [&](const Neighbour& other) {
      return own == reaches_[other.row] ? 1 : own / reaches_[other.row];
    });
  }

 private:
  double mean_reach(std::span<const Neighbour> nearest) const {
    return mean_over(nearest, [&](const Neighbour& other) {
      return std::max(other.distance, k_distances_[other.row]);
    });
  }

  Call& call_;
  size_t k_;
  Buffer<Neighbour> lists_;
  Buffer<RowNumber> sizes_;
  Buffer<double> k_distances_;
  Buffer<double> reaches_;
};

}  // namespace

Buffer<Score> score_outliers(const Context& context, const Table& table, const Table* queries,
                             size_t k, OutlierMethod method) {
  Call& call = context.call;
  const Points points(context, table);
  const size_t rows = points.member_count();
  const size_t others = std::min(k, std::max<size_t>(rows, 1) - 1);
  RowSearch search(context, points);
  std::optional<LocalDensities> densities;
  if (method == OutlierMethod::kLof) densities.emplace(call, search, rows, others);
  const auto score_of = [&](std::span<const Neighbour> nearest) {
    return densities ? densities->outlier_factor(nearest) : mean_distance(nearest);
  };

  if (queries != nullptr) {
    const Points asking(context, *queries);
    Buffer<Score> scores(asking.member_count());
    search.search(asking.rows(), k, [&](size_t point, std::span<const Neighbour> nearest) {
      const double score = score_of(nearest);
      for (const RowNumber rank : asking.members(point)) {
        call.check();
        scores[rank] = {asking.id_of(rank), score};
      }
    });
    return scores;
  }
  Buffer<Score> scores(rows);
  const auto take = [&](size_t rank, std::span<const Neighbour> nearest) {
    scores[rank] = {points.id_of(rank), score_of(nearest)};
  };
  if (densities) {
    densities->for_each_list(take);
  } else {
    search.search_own(others, take);
  }
  return scores;
}

}  // namespace pgp::clusters
