// kmeans_clusters, kmeans_centres, dbscan_clusters, hdbscan_clusters, knn_outliers and their twins.
#include "core/exec/loops.h"
#include "engine/jobs/cluster_jobs.h"
#include "pg/functions/match/knn_inputs.h"
#include "pg/functions/match/match_arguments.h"

namespace pgp::pg {
namespace {

constexpr IntArgument kClusterCount{
    "k", kRequired, {1, HUGE_VAL, nullptr, "Give the number of clusters to find."}};
constexpr Argument kInitExpr = table_argument("init_expr").with_default("NULL");
constexpr IntArgument kMaxRounds{"max_rounds", "100", {0}};
constexpr IntArgument kSeed{"seed", "0", {}};
constexpr Float8Argument kRadius{
    kMaxDistance.name,
    kRequired,
    {0, HUGE_VAL, nullptr, "Give the distance within which two rows are neighbours."}};
constexpr IntArgument kMinPoints{"min_points"};
constexpr IntArgument kMinSize{"min_size", "5", {2}};
constexpr IntArgument kNeighbourCount{"k", "20"};
const OptionArgument<clusters::OutlierMethod> kMethod{
    "method",
    {{"lof", clusters::OutlierMethod::kLof}, {"distance", clusters::OutlierMethod::kDistance}}};

RowEstimate a_row_for_each(const PlannedCall& call) { return call.rows(kTableExpr); }

Error wrong_metric(const match::MetricOptions& options, std::string_view rule, std::string hint) {
  return invalid_argument(kMetric, rule, pg::quoted(match::info_of(options.metric).name),
                          std::move(hint));
}

match::MetricOptions symmetric_options(const Arguments& arguments) {
  const match::MetricOptions options = metric_options(arguments);
  if (clusters::is_symmetric(options.metric)) return options;
  throw wrong_metric(options, "be a symmetric distance",
                     match::info_of(options.metric).is_divergence
                         ? "Use jensen_shannon, the symmetric form of kl."
                         : "Use cosine, which orders vectors of length 1 as inner_product does.");
}

// Reads a side whose columns have been checked. Throws 22000 for a repeated id.
void load_with_distinct_ids(SqlCall& call, FeatureSide& side) {
  side.load(side.layout());
  const FeatureRows& rows = side.rows();
  const std::optional<int64_t> id = call.jobs().run(engine::FindRepeatedId{rows.input.id});
  if (!id) return;
  const std::string text =
      rows.sorted_ids ? pg::quoted(TextCast(rows.sorted_ids->type())(rows.sorted_ids->value(*id)))
                      : concat(*id);
  throw Error(ErrorCode::kBadValue,
              concat(side.columns().source.argument(), " has several rows with the id ", text),
              "Put a unique key first, or number the rows with row_number() OVER (ORDER BY ...).");
}

// Which of a function's inputs gives the ids of its result.
enum class IdsFrom { kTable, kLastInput, kNeither };

// table_expr, and a second table expression if the call has one.
class ClusterInputs : Immovable {
 public:
  ClusterInputs(SqlCall& call, const match::MetricOptions& options,
                IdsFrom ids_from = IdsFrom::kTable, std::string_view second = {})
      : table_expr_(call.arguments(), kTableExpr) {
    const Arguments& arguments = call.arguments();
    if (!second.empty() && arguments.datum(second)) second_expr_.emplace(arguments, second);
    gives_second_ids_ = second_expr_ && ids_from == IdsFrom::kLastInput;
    const auto check = [&](std::optional<FeatureSide>& side, const TableExpr& rows,
                           bool gives_ids) {
      side.emplace(call, rows, gives_ids ? IdType(arguments) : IdType(rows), Outcome::kNone,
                   options);
    };
    check(table_, table_expr_, ids_from != IdsFrom::kNeither && !gives_second_ids_);
    if (second_expr_) {
      check(second_, *second_expr_, gives_second_ids_);
      table_->columns().check_comparable(second_->columns());
    }
    load_with_distinct_ids(call, *table_);
    if (second_) load_with_distinct_ids(call, *second_);
  }

  const std::optional<FeatureSide>& second() const { return second_; }
  engine::KnnProblem problem() const { return table_->problem(second_ ? *second_ : *table_, {}); }
  Datum id_of(int64_t id) const { return (gives_second_ids_ ? second_ : table_)->id_of(id); }

 private:
  TableExpr table_expr_;
  std::optional<TableExpr> second_expr_;
  std::optional<FeatureSide> table_;
  std::optional<FeatureSide> second_;
  bool gives_second_ids_ = false;
};

// measure_of() turns a Membership's measure into the last column.
template <class MeasureOf>
void write_members(SqlCall& call, const ClusterInputs& inputs,
                   const Buffer<clusters::Membership>& members, const MeasureOf& measure_of) {
  call.results().write_each(members, members.size(), [&](const clusters::Membership& member) {
    const bool is_noise = member.cluster == clusters::kNoise;
    call.results().add(inputs.id_of(member.id),
                       is_noise ? kSqlNull : Int32GetDatum(static_cast<int32>(member.cluster)),
                       measure_of(member.measure));
  });
}

std::vector<Argument> kmeans_arguments() {
  return {kTableExpr, kClusterCount, kMetric, kScale, kInitExpr, kMaxRounds, kSeed};
}

match::MetricOptions kmeans_metric_options(const Arguments& arguments) {
  const match::MetricOptions options = metric_options(arguments);
  if (options.metric == match::Metric::kL2 || options.metric == match::Metric::kCosine) {
    return options;
  }
  throw wrong_metric(options, "be l2 or cosine",
                     "Only those have a mean. For other metrics, use hdbscan_clusters.");
}

// What kmeans_clusters and kmeans_centres share, in the order in which it is checked.
struct KmeansCall {
  KmeansCall(SqlCall& call, IdsFrom ids_from)
      : options{call.arguments()[kClusterCount].value(), call.arguments()[kMaxRounds].value(),
                call.arguments()[kSeed].value()},
        inputs(call, kmeans_metric_options(call.arguments()), ids_from, kInitExpr) {
    const std::optional<FeatureSide>& start = inputs.second();
    if (start && start->rows().input.count != options.k) {
      throw invalid_argument(
          kClusterCount,
          concat("be the number of centres in init_expr, ", start->rows().input.count), options.k,
          "Select one row for each cluster, with no NULL in it.");
    }
    partition = call.compute(engine::Kmeans{inputs.problem(), options, start.has_value(),
                                            ids_from == IdsFrom::kNeither});
  }

  clusters::KmeansOptions options;
  ClusterInputs inputs;
  clusters::Partition partition;
};

}  // namespace

const Declaration kKmeansClusters{"kmeans_clusters", kmeans_arguments(),
                                  "id bigint, cluster int, distance float8", a_row_for_each,
                                  Twin::kYes};
PGP_FUNCTION(kmeans_clusters, kKmeansClusters) {
  const KmeansCall kmeans(call, IdsFrom::kTable);
  write_members(call, kmeans.inputs, kmeans.partition.members, float8_or_null);
}

const Declaration kKmeansCentres{"kmeans_centres", kmeans_arguments(),
                                 "cluster int, size bigint, centre float8[]",
                                 [](const PlannedCall& call) -> RowEstimate {
                                   const RowEstimate k = call.integer(kClusterCount);
                                   return k ? call.at_most(*k, kTableExpr) : k;
                                 }};
PGP_FUNCTION(kmeans_centres, kKmeansCentres) {
  const KmeansCall kmeans(call, IdsFrom::kNeither);
  const Buffer<size_t>& sizes = kmeans.partition.centres.sizes;
  const Buffer<double>& numbers = kmeans.partition.centres.numbers;
  const size_t count = sizes.size();
  const size_t width = count > 0 ? numbers.size() / count : 0;
  call.results().write_each(iota_buffer<size_t>(call, count), count, [&](size_t i) {
    call.results().add(Int32GetDatum(static_cast<int32>(i + 1)),
                       Int64GetDatum(static_cast<int64>(sizes[i])), [&] {
                         return guarded([&] { return float8_array({&numbers[i * width], width}); });
                       });
  });
}

const Declaration kDbscanClusters{
    "dbscan_clusters",
    {kTableExpr, kRadius, kMinPoints.with_default("5"), kMetric, kScale},
    "id bigint, cluster int, is_core boolean",
    a_row_for_each,
    Twin::kYes};
PGP_FUNCTION(dbscan_clusters, kDbscanClusters) {
  const double max_distance = arguments[kRadius].value();
  const size_t min_points = arguments[kMinPoints].value();
  const ClusterInputs inputs(call, symmetric_options(arguments));
  write_members(call, inputs,
                call.compute(engine::Dbscan{inputs.problem(), max_distance, min_points}),
                [](double measure) { return BoolGetDatum(measure != 0); });
}

const Declaration kHdbscanClusters{"hdbscan_clusters",
                                   {kTableExpr, kMinSize, kMinPoints, kMetric, kScale},
                                   "id bigint, cluster int, strength float8",
                                   a_row_for_each,
                                   Twin::kYes};
PGP_FUNCTION(hdbscan_clusters, kHdbscanClusters) {
  const size_t min_size = arguments[kMinSize].value();
  const size_t min_points = arguments[kMinPoints].value_or(min_size);
  const ClusterInputs inputs(call, symmetric_options(arguments));
  write_members(call, inputs, call.compute(engine::Hdbscan{inputs.problem(), min_size, min_points}),
                float8_or_null);
}

const Declaration kKnnOutliers{
    "knn_outliers",
    {kTableExpr, kNeighbourCount, kMethod, kMetric, kScale, kQueryExpr.with_default("NULL")},
    "id bigint, score float8",
    [](const PlannedCall& call) {
      return call.rows(call.is_null(kQueryExpr) ? kTableExpr : kQueryExpr);
    },
    Twin::kYes};
PGP_FUNCTION(knn_outliers, kKnnOutliers) {
  const size_t k = arguments[kNeighbourCount].value();
  const clusters::OutlierMethod method = arguments[kMethod];
  const ClusterInputs inputs(call, symmetric_options(arguments), IdsFrom::kLastInput, kQueryExpr);
  const auto scores =
      call.compute(engine::ScoreOutliers{inputs.problem(), k, method, inputs.second().has_value()});
  call.results().write_each(scores, scores.size(), [&](const clusters::Score& row) {
    call.results().add(inputs.id_of(row.id), float8_or_null(row.score));
  });
}

}  // namespace pgp::pg
