// knn_join, knn_classify, knn_regress and their _as twins.
#include "pg/functions/match/knn_inputs.h"
#include "pg/functions/match/match_arguments.h"
#include "pg/functions/match/votes_json.h"

namespace pgp::pg {
namespace {

constexpr std::optional<Datum> kNull;

// Calls write(query, its id) in the order of those ids, in a memory context that it may litter.
template <class Write>
void write_by_query(SqlCall& call, const engine::QueryList& queries, size_t rows,
                    const Write& write) {
  call.results().expect(rows);
  const Scratch scratch;
  const InContext in_scratch(scratch);
  for (const match::RowNumber query : queries.order) {
    // Writing a row checks too, but a query may have none.
    if (query % 64 == 0) call.check();
    write(query, queries.ids[query]);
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

  const auto found = call.compute(engine::KnnJoin{inputs.problem(), !arguments.datum("k")});
  const Scratch per_row;
  write_by_query(call, found.queries, found.matches.size(), [&](size_t query, int64_t id) {
    if (found.of(query).empty()) return;
    const Datum query_id = inputs.query_id(id);
    const InContext in_row(per_row);
    int64_t rank = 0;
    for (const match::Match& match : found.of(query)) {
      call.results().add(query_id, inputs.row_id(match.id), Int64GetDatum(++rank),
                         Float8GetDatum(match.distance));
      per_row.reset();
    }
  });
}

PGP_FUNCTION(knn_classify) {
  const Prediction prediction(call, Outcome::kLabel);
  const KnnInputs& inputs = prediction.inputs;
  const auto found = call.compute(engine::KnnClassify{inputs.problem(), prediction.weights});
  const std::optional<Dictionary>& dictionary = inputs.table().labels;
  if (!dictionary) throw std::logic_error("a table has lost its labels");
  Texts labels(dictionary->values());
  VotesJson json(call, labels);
  write_by_query(call, found.queries, found.queries.ids.size(), [&](size_t query, int64_t id) {
    const std::span<const match::Vote> votes = found.ballots.of(query);
    if (votes.empty()) return call.results().add(inputs.query_id(id), kNull, kNull, kNull);
    call.results().add(inputs.query_id(id), labels.datum(votes[0].label),
                       Float8GetDatum(votes[0].share), [&] { return json.of(votes); });
  });
}

PGP_FUNCTION(knn_regress) {
  const Prediction prediction(call, Outcome::kTarget);
  const KnnInputs& inputs = prediction.inputs;
  const auto found = call.compute(engine::KnnRegress{inputs.problem(), prediction.weights});
  write_by_query(call, found.queries, found.means.size(), [&](size_t query, int64_t id) {
    const double mean = found.means[query];
    call.results().add(inputs.query_id(id), std::isnan(mean) ? kNull : Float8GetDatum(mean));
  });
}

}  // namespace pgp::pg
