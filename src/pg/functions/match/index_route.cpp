#include "pg/functions/match/index_route.h"

#include "core/exec/sort.h"
#include "pg/index/costs.h"
#include "pg/index/method.h"
#include "pg/index/ordering.h"
#include "pg/index/scan_hints.h"
#include "pg/scan/query_source.h"
#include "pg/types/value_order.h"

extern "C" {
#include "optimizer/cost.h"
}

namespace pgp::pg {
namespace {

// Of equal labels or ids, such as 1.0 and 1.00, a result has the smallest text in the whole table.
// The few rows that an index gives may lack that one.
bool texts_depend_on_all_rows(const MatchColumns& columns, const FeatureOptions& layout) {
  if (layout.sorts_ids && !equality_is_bitwise(columns.types[0])) return true;
  if (columns.outcome != Outcome::kLabel) return false;
  ValueType label = columns.types[1];
  // The cast to text drops the blanks in which equal values of char(n) differ.
  if (label.oid == BPCHAROID) label.oid = TEXTOID;
  return !equality_is_bitwise(label);
}

}  // namespace

// Runs the plan for one pattern after another.
class IndexRoute::Search : Immovable {
 public:
  using Take = FunctionRef<void(Datum id, double distance)>;

  Search(const IndexRoute& route, const match::MetricOptions& options, const match::Goal& goal,
         std::span<const double> patterns, size_t width, const Allowance& allowance)
      : hints(*route.call_), route_(route), options_(options), goal_(goal), width_(width) {
    hints.patterns = patterns;
    hints.k = goal.k == match::kEveryRow ? 0 : std::min(goal.k, match::kMaxRows);
    hints.allowance = allowance;
    if (match::info_of(options.metric).is_mixed) {
      // Without NULLs or nominal columns, mixed_euclidean equals L2, which the index can serve.
      options_.metric = match::Metric::kL2;
      hints.needs_complete_rows = true;
    }
  }

  // Calls `take` for each row that meets the goal, nearest first. Returns false if the scan gives
  // up.
  bool run(size_t pattern, std::optional<int64_t> excluded_id, Take take) {
    const MatchColumns& columns = *route_.columns_;
    const size_t distance_column = columns.types.size();
    size_t found = 0;
    hints.radius = goal_.max_distance;
    return run_plan(pattern, [&](const Datum* values, const bool* nulls) {
      ++rows_seen;
      hints.call.check();
      if (nulls[distance_column]) return false;
      const double distance = DatumGetFloat8(values[distance_column]);
      if (!(distance <= hints.radius)) return false;
      if (nulls[0] || (columns.outcome != Outcome::kNone && nulls[1])) return true;
      if (distance == -match::kInfinity) hints.allowance.give_up();
      if (!excluded_id || columns.types[0].integer(values[0]) != *excluded_id) {
        take(values[0], distance);
        if (++found == goal_.k) hints.radius = distance;
      }
      return distance > -match::kInfinity;
    });
  }

  bool run_plan(size_t pattern, FunctionRef<bool(const Datum*, const bool*)> take) {
    const SqlCall::Timer timer = hints.call.time_reading();
    hints.call.begin_phase("searching an index");
    const Scratch scratch;
    const InContext in_scratch(scratch);
    hints.pattern = pattern;
    hints.argument = pack_pattern(options_, hints.patterns.subspan(pattern * width_, width_));
    route_.plan_.run(hints.argument, take);
    if (hints.start_over) std::rethrow_exception(hints.start_over);
    return !hints.allowance.is_spent();
  }

  ScanHints hints;
  uint64_t rows_seen = 0;

 private:
  const IndexRoute& route_;
  match::MetricOptions options_;
  match::Goal goal_;
  size_t width_;
};

std::optional<IndexRoute> IndexRoute::find(SqlCall& call, const MatchColumns& columns,
                                           const FeatureOptions& layout) {
  if (columns.types.size() != columns.first_feature() + 1 ||
      texts_depend_on_all_rows(columns, layout)) {
    return std::nullopt;
  }
  const std::optional<OrderedPlan> plan = OrderedPlan::of(columns.source);
  if (!plan || call.has_cached(columns.source, layout_of(columns, layout))) {
    return std::nullopt;
  }
  return IndexRoute(call, columns, *plan);
}

std::optional<Allowance> IndexRoute::allowance(const match::Goal& goal, size_t patterns,
                                               size_t width) const {
  constexpr double kMicrosecondsOfRun = 20;
  // How many rows lie within max_distance is anyone's guess.
  constexpr size_t kUsualMatches = 10;
  if (goal.k == match::kEveryRow && goal.max_distance == match::kInfinity) return std::nullopt;

  const PlannedStmt& read = *columns_->source.query()->plan();
  const double row_bytes = columns_->are_bits ? width / 8.0 : 1.0 * width * sizeof(float);
  const auto beside_read = [&](double speed) {
    speed = std::clamp(speed, 1.0, 1.0 * available_cores());
    return allowance_beside(std::fmod(read.planTree->total_cost, disable_cost) / speed,
                            read.planTree->plan_rows * distance_cost(row_bytes) / speed);
  };
  // The planner counts no gain from sharing a table's pages among workers. Half of the most that
  // they can gain is usual.
  const int workers = IsA(read.planTree, Gather) ? castNode(Gather, read.planTree)->num_workers : 0;
  Allowance spare = beside_read((workers + 1) / 2.0);
  const double rows = static_cast<double>(goal.k == match::kEveryRow ? kUsualMatches : goal.k) + 1;
  // Of several patterns, each has a run of the executor, and its rows are read a second time.
  const double each = patterns == 1
                          ? plan_.cost_of_rows(rows)
                          : 3 * plan_.cost_of_rows(rows) + cost_of_microseconds(kMicrosecondsOfRun);
  const double expected = each * static_cast<double>(patterns);
  // A pass is always far quicker than a sequential scan, but perhaps not than another index.
  if (expected > spare.left + spare.reserve ||
      (uses_an_index(read) && plan_.startup_cost() + expected > spare.other_cost / 2)) {
    return std::nullopt;
  }
  // A search that goes far worse than expected must keep its bound even if they gain the most.
  spare.left = std::min(spare.left, std::max(beside_read(workers + 1).left, 2 * expected));
  return spare;
}

std::optional<match::Matches> IndexRoute::find_nearest(const match::MetricOptions& options,
                                                       const match::Goal& goal,
                                                       std::span<const double> pattern) const {
  const std::optional<Allowance> spare = allowance(goal, 1, pattern.size());
  if (!spare) return std::nullopt;
  Search search(*this, options, goal, pattern, pattern.size(), *spare);
  match::FeatureTable ids;
  Buffer<match::Match> rows;
  const auto take = [&](Datum id, double distance) {
    rows.push_back({distance, unsorted_id(ids, columns_->types[0], id)});
  };
  if (!search.run(0, std::nullopt, take)) return std::nullopt;
  call_->count_rows(search.rows_seen);
  parallel_sort(*call_, std::span<match::Match>(rows));
  if (columns_->types[0].is_integer()) rows.resize(std::min(rows.size(), goal.k));
  return match::Matches{std::move(rows), std::move(ids.id_images)};
}

std::optional<FeatureRows> IndexRoute::narrow(const match::MetricOptions& options,
                                              const match::Goal& goal, const FeatureRows& queries,
                                              const FeatureOptions& layout) const {
  // A fit needs all rows, and only integer ids can be compared as they come.
  if (options.scale != match::Scale::kNone || options.metric == match::Metric::kGower ||
      (goal.exclude_self && !columns_->types[0].is_integer()) || queries.input.count == 0 ||
      queries.incomplete_rows > 0 || queries.zero_rows > 0) {
    return std::nullopt;
  }
  const std::optional<Allowance> spare = allowance(goal, queries.input.count, queries.width);
  if (!spare) return std::nullopt;
  const auto fetched = call_->jobs().run(engine::FetchFeatures{queries.input.id});
  return plan_.as_one_statement([&]() -> std::optional<FeatureRows> {
    std::map<Oid, Buffer<uint64_t>> returned;
    Search search(*this, options, goal, fetched.numbers, queries.width, *spare);
    search.hints.returned = &returned;
    for (size_t query = 0; query < fetched.ids.size(); ++query) {
      const auto own_id = goal.exclude_self ? std::optional(fetched.ids[query]) : std::nullopt;
      if (!search.run(query, own_id, [](Datum, double) {})) return std::nullopt;
    }

    // One more run gives each row once, however many queries it is near to.
    for (auto& [index, tuples] : returned) {
      parallel_sort(*call_, std::span<uint64_t>(tuples));
      tuples.resize(std::unique(tuples.begin(), tuples.end()) - tuples.begin());
    }
    search.hints.replays = true;
    Reader reader(*call_, roles_of(*columns_, layout));
    Decoded decoded = reader.read([&](RowSink sink) {
      uint64_t rows = 0;
      search.run_plan(0, [&](const Datum* values, const bool* nulls) {
        try {
          ++rows;
          call_->check();
          sink(values, nulls);
        } catch (const engine::StartOver&) {
          search.hints.start_over = std::current_exception();
        }
        return !search.hints.start_over;
      });
      call_->count_rows(rows);
      return rows;
    });
    return build_features(*call_, *columns_, std::move(decoded), layout);
  });
}

}  // namespace pgp::pg
