// knn_join, knn_classify, knn_regress and their _as twins.
#include "pg/functions/match/knn_inputs.h"
#include "pg/functions/match/match_arguments.h"
#include "pg/functions/match/votes_json.h"

namespace pgp::pg {
namespace {

constexpr Argument kTrainExpr = table_argument("train_expr", TableRole::kMain);
constexpr Argument kTestExpr = table_argument("test_expr");
const OptionArgument<match::Weights> kWeights{"weights",
                                              {{"uniform", match::Weights::kUniform},
                                               {"distance", match::Weights::kDistance},
                                               {"linear", match::Weights::kLinear}}};

Declaration prediction_function(const char* name, const char* columns) {
  return {name,
          {kTrainExpr, kTestExpr, kK.with_default("5"), kMetric.with_default("mixed_euclidean"),
           kWeights, kSmoothing, kScale, kExcludeSelf, kMissing, kParams},
          columns,
          [](const PlannedCall& call) { return call.rows(kTestExpr); },
          Twin::kYes};
}

match::Weights weights_argument(const Arguments& arguments, const match::MetricInfo& metric) {
  const match::Weights weights = arguments[kWeights];
  if (weights == match::Weights::kUniform || !metric.can_be_negative) return weights;
  throw invalid_argument(kWeights, concat("be uniform under the metric ", metric.name),
                         pg::quoted(arguments.text(kWeights).value_or("")),
                         "Its distances can be negative. Leave weights out, or change the metric.");
}

// What knn_classify and knn_regress share, in the order in which it is checked.
struct Prediction {
  Prediction(SqlCall& call, Outcome outcome)
      : train(call.arguments(), kTrainExpr),
        test(call.arguments(), kTestExpr),
        options(metric_options(call.arguments())),
        weights(weights_argument(call.arguments(), match::info_of(options.metric))),
        inputs(call, train, test, outcome, options, knn_goal(call.arguments())) {}

  TableExpr train;
  TableExpr test;
  match::MetricOptions options;
  match::Weights weights;
  KnnInputs inputs;
};

}  // namespace

PGP_FUNCTION(knn_join, kKnnJoin) {
  const TableExpr table(arguments, kTableExpr);
  const TableExpr queries(arguments, kQueryExpr);
  const match::MetricOptions options = metric_options(arguments);
  const KnnInputs inputs(call, table, queries, Outcome::kNone, options, knn_goal(arguments));

  const auto found = call.compute(engine::KnnJoin{inputs.problem(), !arguments.datum(kK)});
  const Scratch per_row;
  call.results().write_each(found.queries.order, found.matches.size(), [&](size_t query) {
    if (found.of(query).empty()) return;
    const Datum query_id = inputs.query_id(found.queries.ids[query]);
    const InContext in_row(per_row);
    int64_t rank = 0;
    for (const match::Match& match : found.of(query)) {
      call.results().add(query_id, inputs.row_id(match.id), Int64GetDatum(++rank),
                         Float8GetDatum(match.distance));
      per_row.reset();
    }
  });
}

const Declaration kKnnClassify =
    prediction_function("knn_classify", "id bigint, label text, confidence float8, votes jsonb");
PGP_FUNCTION(knn_classify, kKnnClassify) {
  const Prediction prediction(call, Outcome::kLabel);
  const KnnInputs& inputs = prediction.inputs;
  const auto found = call.compute(engine::KnnClassify{inputs.problem(), prediction.weights});
  const std::optional<Dictionary>& dictionary = inputs.table().labels;
  if (!dictionary) throw std::logic_error("a table has lost its labels");
  Texts labels(dictionary->values());
  VotesJson json(call, labels);
  call.results().write_each(found.queries.order, found.queries.ids.size(), [&](size_t query) {
    const Datum id = inputs.query_id(found.queries.ids[query]);
    const std::span<const match::Vote> votes = found.ballots.of(query);
    if (votes.empty()) return call.results().add(id, kSqlNull, kSqlNull, kSqlNull);
    call.results().add(id, labels.datum(votes[0].label), Float8GetDatum(votes[0].share),
                       [&] { return json.of(votes); });
  });
}

const Declaration kKnnRegress = prediction_function("knn_regress", "id bigint, prediction float8");
PGP_FUNCTION(knn_regress, kKnnRegress) {
  const Prediction prediction(call, Outcome::kTarget);
  const KnnInputs& inputs = prediction.inputs;
  const auto found = call.compute(engine::KnnRegress{inputs.problem(), prediction.weights});
  call.results().write_each(found.queries.order, found.means.size(), [&](size_t query) {
    call.results().add(inputs.query_id(found.queries.ids[query]),
                       float8_or_null(found.means[query]));
  });
}

}  // namespace pgp::pg
