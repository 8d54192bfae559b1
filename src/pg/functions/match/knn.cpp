// knn_join, knn_classify, knn_regress and their _as twins.
#include "pg/call/processors.h"
#include "pg/functions/match/knn_inputs.h"
#include "pg/functions/match/match_arguments.h"
#include "pg/functions/match/votes_json.h"

namespace pgp::pg {
namespace {

constexpr std::optional<Datum> kNull;

// Calls write(query) in the order of the queries' ids, in a memory context that it may litter.
template <class Write>
void write_by_query(SqlCall& call, const KnnInputs& inputs, size_t rows, const Write& write) {
  const Buffer<match::RowNumber> order = inputs.query_order();
  const Scratch scratch;
  const InContext in_scratch(scratch);
  call.results().expect(rows);
  for (const match::RowNumber query : order) {
    call.check();
    write(query);
    scratch.reset();
  }
}

// What knn_classify and knn_regress share, in the order in which it is checked.
struct Prediction {
  Prediction(SqlCall& call, Outcome outcome)
      : train(call.arguments(), "train_expr"),
        test(call.arguments(), "test_expr"),
        options(metric_options(call.arguments(), match::Metric::kMixedEuclidean)),
        weights(weights_argument(call.arguments(), match::info_of(options.metric))),
        inputs(call, train, test, outcome, options, prediction_goal(call.arguments())) {}

  template <class Predict>
  auto run(SqlCall& call, const Predict& predict) const {
    return call.compute([&] {
      Processors<match::Processor> processors = call.device().match_processors();
      return predict(call, inputs.problem(), processors, weights);
    });
  }

  TableExpr train;
  TableExpr test;
  match::MetricOptions options;
  match::Weights weights;
  KnnInputs inputs;
};

}  // namespace

PGP_FUNCTION(knn_join) {
  const Arguments& arguments = call.arguments();
  const TableExpr table(arguments, "table_expr");
  const TableExpr queries(arguments, "query_expr");
  const match::MetricOptions options = metric_options(arguments, match::Metric::kL2);
  const KnnInputs inputs(call, table, queries, Outcome::kNone, options, join_goal(arguments));

  const match::NeighbourLists lists = call.compute([&] {
    Processors<match::Processor> processors = call.device().match_processors();
    return match::find_neighbours(call, inputs.problem(), processors, !arguments.datum("k"));
  });
  const Scratch per_row;
  write_by_query(call, inputs, lists.neighbours.size(), [&](size_t query) {
    if (lists.of(query).empty()) return;
    const Datum query_id = inputs.query_id(query);
    const InContext in_row(per_row);
    int64_t rank = 0;
    for (const match::Neighbour& neighbour : lists.of(query)) {
      call.results().add(query_id, inputs.row_id(neighbour.row), Int64GetDatum(++rank),
                         Float8GetDatum(neighbour.distance));
      per_row.reset();
    }
  });
}

PGP_FUNCTION(knn_classify) {
  const Prediction prediction(call, Outcome::kLabel);
  const KnnInputs& inputs = prediction.inputs;
  const match::Ballots ballots = prediction.run(call, match::classify);
  const std::optional<Dictionary>& dictionary = inputs.table().labels;
  if (!dictionary) throw std::logic_error("a table has lost its labels");
  Texts labels(dictionary->values());
  VotesJson json(call, labels);
  write_by_query(call, inputs, ballots.ends.size(), [&](size_t query) {
    const std::span<const match::Vote> votes = ballots.of(query);
    if (votes.empty()) return call.results().add(inputs.query_id(query), kNull, kNull, kNull);
    call.results().add(inputs.query_id(query), labels.datum(votes[0].label),
                       Float8GetDatum(votes[0].share), json.of(votes));
  });
}

PGP_FUNCTION(knn_regress) {
  const Prediction prediction(call, Outcome::kTarget);
  const Buffer<double> means = prediction.run(call, match::regress);
  write_by_query(call, prediction.inputs, means.size(), [&](size_t query) {
    call.results().add(prediction.inputs.query_id(query),
                       std::isnan(means[query]) ? kNull : Float8GetDatum(means[query]));
  });
}

}  // namespace pgp::pg
