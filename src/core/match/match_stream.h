// The rows nearest to one pattern, from a table that arrives in slices.
#pragma once

#include <optional>

#include "core/match/search.h"

namespace pgp::match {

// Gathers the best rows of each slice. It is called on the call's own thread.
class MatchSink {
 public:
  virtual ~MatchSink() = default;
  // No row beyond this distance is wanted any more.
  virtual double radius() const = 0;
  // If the table's ids say nothing of their order, the sink gets every row that ties with a slice's
  // k-th, and chooses among them itself.
  virtual bool orders_ids() const = 0;
  // `nearest` is sorted, and numbers the rows from `first_row` of `table` on.
  virtual void take(const FeatureTable& table, size_t first_row,
                    std::span<const Neighbour> nearest) = 0;
};

class MatchStream : Immovable {
 public:
  // The pattern must suit the metric.
  MatchStream(Call& call, Processors<Processor>& processors, const MetricOptions& options,
              bool table_is_double, std::span<const double> pattern, const Goal& goal,
              MatchSink& sink);

  // How many bytes of rows to gather for the next slice. Where the rows stay in memory anyway,
  // large slices that all threads share are fastest; otherwise a slice should stay in the CPU's
  // cache.
  size_t slice_bytes(bool rows_are_kept) const;

  // Begins the search of the rows from `begin` to the table's present end. The table may grow
  // meanwhile, but those rows must stay until the next submit() or finish() has returned.
  void submit(const FeatureTable& table, size_t begin);
  void finish();

  // Searches a table that is complete, and leaves with it what makes the next search faster.
  void search_resident(const FeatureTable& table);

 private:
  struct Slice {
    const FeatureTable* table;
    size_t begin;
    size_t end;
    bool is_resident;
    Goal goal;
    Processor* processor = nullptr;
    std::unique_ptr<Pass> pass{};
  };

  Problem problem_of(const Slice& slice) const;
  Slice start(const FeatureTable& table, size_t begin, bool is_resident);
  void start_pass(Slice& slice);
  void deliver(Slice& slice);

  Call& call_;
  Processors<Processor>& processors_;
  Space space_;
  Buffer<double> pattern_;
  Goal goal_;
  MatchSink& sink_;
  std::optional<Slice> under_way_;
  bool is_on_gpu_ = false;
};

}  // namespace pgp::match
