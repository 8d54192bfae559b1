// The nearest rows of a table for each of many queries.
//
// A processor compares the queries with all rows in low precision, and offers a Ranking the rows
// that it cannot rule out. The Ranking computes their exact distances, so the answer has the same
// bits on every device. The CPU's kernels read each query's radius as it falls. The GPU's work
// ahead with cutoffs of their own, and prove afterwards that those were wide enough; a query
// without that proof is searched again.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "core/exec/call.h"
#include "core/exec/threads.h"
#include "core/match/box_tree.h"
#include "core/match/distance.h"
#include "core/match/problem.h"

namespace pgp::match {

// The nearest rows found so far for a batch of queries, by their exact distances.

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

// Which kernel suits a problem, and how long it takes. The kernels themselves know nothing of
// these figures.

enum class Kernel { kAuto, kScan, kTiled, kTensor, kBoxes };

std::string_view name_of(Kernel kernel);

// How a pass is run.
struct PassPlan {
  Kernel kernel = Kernel::kTiled;
  // Whether the pass takes queries that an earlier one left open. Its lists are then much longer.
  bool is_retry = false;
  // For Kernel::kBoxes. If this is null, the pass finds or makes the tree.
  std::shared_ptr<const BoxTree> tree{};
};

// Both return `wanted` if that kernel can do the problem.
Kernel choose_cpu_kernel(const Call& call, const Problem& problem, Kernel wanted = Kernel::kAuto);
Kernel choose_gpu_kernel(const Call& call, const Problem& problem, Kernel wanted = Kernel::kAuto);

// A resident table that is searched often gets a tree, even if no one search would pay for that.
void note_search(Call& call, const Problem& problem, Kernel kernel);

// The most neighbours that the GPU finds by boxes, a query's own row included.
inline constexpr size_t kMostBoxNeighbours = Boxes::kLanes;
// The GPU gives up a query that visits more nodes and leaves, so that no launch takes long.
inline constexpr uint32_t kMostGpuBoxSteps = 2048;

// One core's seconds, by which the CPU decides whether to go on with boxes.
struct BoxPrices {
  double step;  // a node or a leaf
  double offer;
  double without_boxes;  // for the whole problem
};

BoxPrices box_prices(const Problem& problem);
Kernel choose_cpu_kernel_without_boxes(const Problem& problem);

// The time for one query and one searched row.
double gpu_seconds_per_pair(const GpuProfile& gpu, const Problem& problem, Kernel kernel);
// The time for the whole problem, once its rows are on the GPU.
double gpu_seconds(const GpuProfile& gpu, const Problem& problem, Kernel kernel);
double gpu_seconds_to_quantize_row(const GpuProfile& gpu, const Problem& problem, Kernel kernel);

Cost estimate_cost(const Call& call, const Problem& problem);

// The search of a table for some queries, which may be running in the background.
class Pass {
 public:
  virtual ~Pass() = default;
  // Offers the rows. Returns the queries for which the pass cannot prove that it offered enough,
  // which on the CPU are none. The table may have moved since the start, so it is taken from
  // `ranking`.
  virtual Buffer<RowNumber> finish(Ranking& ranking) = 0;
};

// All problems given to one processor have the same space, and the same table unless that is a
// slice.
class Processor : public ProcessorBase {
 public:
  virtual Kernel choose_kernel(const Problem& problem) const = 0;
  // The most queries that a pass should have.
  virtual size_t batch_size(const Problem& problem, const PassPlan& plan) = 0;
  // `queries` ascend. Two passes may be under way at once, and finish in the order of their starts.
  virtual std::unique_ptr<Pass> start(const Problem& problem, Buffer<RowNumber> queries,
                                      const PassPlan& plan) = 0;
};

// Finishes `pass`, then searches again for the queries that it leaves open: with the tiled kernel
// of `processor` if they are many, and in the end on the CPU, which always succeeds.
void complete_pass(Call& call, Pass& pass, Processor& processor, Processors<Processor>& processors,
                   Ranking& ranking);

// Calls `take` with the sorted neighbours of one batch of queries after another. A query that the
// metric cannot use has no neighbours. With `limits_results`, more than max_results neighbours are
// an error.
void search(Call& call, const Problem& problem, Processors<Processor>& processors,
            bool limits_results, FunctionRef<void(const Ranking&)> take);

// Every query's neighbours, nearest first.
struct NeighbourLists {
  Buffer<size_t> ends;
  Buffer<Neighbour> neighbours;

  std::span<const Neighbour> of(size_t query) const {
    return {neighbours.data() + (query == 0 ? 0 : ends[query - 1]),
            neighbours.data() + ends[query]};
  }
};

NeighbourLists find_neighbours(Call& call, const Problem& problem,
                               Processors<Processor>& processors, bool limits_results);

}  // namespace pgp::match
