// The nearest rows found so far for a batch of queries, by their exact distances.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "core/exec/call.h"
#include "core/exec/threads.h"
#include "core/match/distance.h"
#include "core/match/problem.h"

namespace pgp::match {

struct Neighbour {
  double distance;
  RowNumber row;
};

// Throws 54000 if `rows` are more than max_results.
void check_neighbour_limit(const Call& call, size_t rows);

// Queries are numbered as in the problem. Processors offer rows in any order and on any thread.
class Ranking : Immovable {
 public:
  // Ranks for the queries from `begin` up to `end`. With `limits_results`, more than max_results
  // neighbours, `earlier_results` included, are an error.
  Ranking(Call& call, const Problem& problem, size_t begin, size_t end, bool limits_results = false,
          size_t earlier_results = 0);

  // The host memory for each query, if its neighbours are few or bounded by k.
  static size_t bytes_per_query(const Problem& problem);

  const Problem& problem() const { return problem_; }
  size_t begin() const { return begin_; }
  size_t end() const { return begin_ + lists_.size(); }

  // The number of neighbours so far, with the earlier results, if they are limited.
  size_t results() const { return results_; }

  // No row beyond this distance is wanted. A query's radius only falls.
  double radius(size_t query) const {
    return list_of(query).radius.load(std::memory_order_relaxed);
  }
  // Asks for what an offer will touch, for a query that comes out of order.
  void prefetch(size_t query) const;
  // No row may be offered twice for one query, unless forget() comes between.
  void offer(size_t query, std::span<const RowNumber> rows, unsigned thread);
  // Drops a query's neighbours and keeps its radius, so that it can be searched again.
  void forget(size_t query);

  // Ends the offers and puts each query's neighbours in order.
  void sort();
  std::span<const Neighbour> neighbours(size_t query) const {
    return {storage_of(query), list_of(query).size};
  }

 private:
  // A heap with the farthest neighbour on top.
  struct List {
    std::atomic<double> radius;
    // If the radius is the least possible distance, no row with a larger id than this can win.
    std::atomic<int64_t> largest_useful_id = INT64_MAX;
    SpinLock lock;
    uint32_t size = 0;
  };

  List& list_of(size_t query) { return lists_[query - begin_]; }
  const List& list_of(size_t query) const { return lists_[query - begin_]; }
  Neighbour* storage_of(size_t query) const;
  bool is_nearer(const Neighbour& left, const Neighbour& right) const;
  void insert(size_t query, std::span<const Neighbour> found);

  Call& call_;
  Problem problem_;
  size_t begin_;
  size_t capacity_;
  bool limits_results_;
  std::atomic<size_t> results_;
  Buffer<std::byte> list_memory_;
  std::span<List> lists_;
  // Short lists share one block, and the others grow as they need to.
  mutable Buffer<Neighbour> short_lists_;
  mutable Vector<Buffer<Neighbour>> long_lists_;
  Vector<std::optional<DistanceComputer>> computers_;
};

// The order in which a Ranking prefers rows that are equally near: by id, outcome and position.
// Rows of bits tie all the time, so their kernels settle ties themselves.
struct TieOrder : Derived {
  // The order is kept with the problem's input, if there is one.
  static std::shared_ptr<const TieOrder> of(Call& call, const Problem& problem);

  size_t host_bytes() const override { return rows.bytes() + ranks.bytes(); }

  Buffer<RowNumber> rows;  // the preferred first
  Buffer<Code> ranks;      // each row's position among those
  size_t most_rows_of_one_id = 0;
};

}  // namespace pgp::match
