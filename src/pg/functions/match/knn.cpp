// knn_join, knn_classify, knn_regress and their _as twins.
#include <algorithm>

#include "engine/jobs/match_jobs.h"
#include "pg/functions/match/feature_input.h"
#include "pg/functions/match/index_route.h"
#include "pg/functions/match/match_arguments.h"
#include "pg/functions/match/votes_json.h"

namespace pgp::pg {
namespace {

// The two inputs of a knn function, read and brought into the same terms.
class KnnInputs : Immovable {
 public:
  // Checks the columns of both table expressions, and then reads them.
  KnnInputs(SqlCall& call, const TableExpr& table, const TableExpr& queries, Outcome outcome,
            const match::MetricOptions& options, const match::Goal& goal);

  const FeatureRows& table() const { return table_; }
  engine::KnnProblem problem() const;

  // From an id in a job's result to what the call returns, in the current memory context.
  Datum row_id(int64_t id) const { return id_of(table_, table_ids_, id); }
  Datum query_id(int64_t id) const { return id_of(queries_, query_ids_, id); }

 private:
  FeatureRows read(const MatchColumns& columns, const FeatureOptions& layout);
  // The same, through the cache.
  FeatureRows load(const MatchColumns& columns, const FeatureOptions& layout);
  FeatureRows checked(const MatchColumns& columns, FeatureRows rows);
  void match_widths(engine::KnnProblem& problem) const;
  Datum id_of(const FeatureRows& side, const Converter& convert, int64_t id) const;

  SqlCall& call_;
  match::MetricOptions options_;
  match::Goal goal_;
  IdType id_type_;
  MatchColumns table_columns_;
  MatchColumns query_columns_;
  Converter table_ids_;
  Converter query_ids_;
  FeatureRows table_;
  FeatureRows queries_;
};

// The code in `known` of each value of `others`; kNoCode for one that it lacks.
Buffer<Code> look_up(Call& call, const Dictionary& known, const Dictionary& others) {
  const Converter convert(others.type(), known.type());
  ValueList values(known.type());
  for_each_in_scratch(call, others.size(),
                      [&](Code code) { values.push_back(convert(others.value(code))); });
  return known.find(call, values);
}

// A column of arrays that is all NULL has no width of its own, and gets that of the other side.
// Returns the width of `side` with those gaps.
size_t find_gaps(const FeatureRows& side, const FeatureRows& other,
                 std::vector<engine::Gap>& gaps) {
  const bool are_alike = side.column_widths.size() == other.column_widths.size();
  size_t width = side.width;
  size_t position = 0;
  for (size_t i = 0; i < side.column_widths.size(); ++i) {
    position += side.column_widths[i].value_or(0);
    if (side.column_widths[i]) continue;
    const size_t added = are_alike ? other.column_widths[i].value_or(0)
                                   : other.width - std::min<size_t>(other.width, width);
    if (added == 0) continue;
    gaps.push_back({position, added});
    position += added;
    width += added;
  }
  return width;
}

KnnInputs::KnnInputs(SqlCall& call, const TableExpr& table, const TableExpr& queries,
                     Outcome outcome, const match::MetricOptions& options, const match::Goal& goal)
    : call_(call),
      options_(options),
      goal_(goal),
      id_type_(call.arguments()),
      table_columns_(table, id_type_, outcome, match::info_of(options.metric)),
      query_columns_(queries, id_type_, Outcome::kNone, match::info_of(options.metric)),
      table_ids_(table_columns_.types[0], id_type_.type()),
      query_ids_(query_columns_.types[0], id_type_.type()) {
  table_columns_.check_comparable(query_columns_);
  const bool is_mixed = match::info_of(options.metric).is_mixed;
  const FeatureOptions table_layout{.keeps_incomplete = is_mixed};
  // A prediction has a row for every query, even for one that cannot be searched.
  const FeatureOptions query_layout{.keeps_incomplete = is_mixed || outcome != Outcome::kNone};
  if (const auto route = IndexRoute::find(call, table_columns_, table_layout)) {
    queries_ = load(query_columns_, query_layout);
    if (std::optional<FeatureRows> narrowed =
            route->narrow(options, goal, queries_, table_layout)) {
      table_ = checked(table_columns_, std::move(*narrowed));
    } else if (route->is_whole_column()) {
      // The index's copy is to be the only one that stays.
      table_ = checked(table_columns_, read(table_columns_, table_layout));
    } else {
      table_ = load(table_columns_, table_layout);
    }
  } else {
    table_ = load(table_columns_, table_layout);
    const auto expected_queries = static_cast<size_t>(std::min(queries.estimated_rows(), 1e9));
    call.jobs().run(engine::AnticipateKnn{table_.input.id, options, goal, expected_queries});
    queries_ = load(query_columns_, query_layout);
  }
  if (!is_mixed) call.skip_rows(kNullFeature, queries_.incomplete_rows);
}

FeatureRows KnnInputs::read(const MatchColumns& columns, const FeatureOptions& layout) {
  const SqlCall::Timer timer = call_.time_reading();
  return build_features(call_, columns,
                        Reader(call_, roles_of(columns, layout)).read(columns.source), layout);
}

FeatureRows KnnInputs::load(const MatchColumns& columns, const FeatureOptions& layout) {
  return checked(columns, call_.load<FeatureMetadata>(
                              columns.source, layout_of(columns, layout),
                              [&](const CacheLookup&) { return read(columns, layout); }));
}

FeatureRows KnnInputs::checked(const MatchColumns& columns, FeatureRows rows) {
  call_.skip_rows(kNoShares, rows.check_for(options_, columns.source.argument()));
  return rows;
}

void KnnInputs::match_widths(engine::KnnProblem& problem) const {
  if (table_.input.count == 0 || queries_.input.count == 0) return;
  const size_t nominals = table_.nominal_values.size();
  const size_t searched = find_gaps(table_, queries_, problem.table_gaps) + nominals;
  const size_t asking = find_gaps(queries_, table_, problem.query_gaps) + nominals;
  if (asking != searched) {
    throw wrong_width(query_columns_.source.argument(), queries_.first_id, asking,
                      concat("each row of ", table_columns_.source.argument()), searched,
                      table_columns_.are_bits);
  }
  check_feature_limit("each row", asking, table_columns_.are_bits);
}

engine::KnnProblem KnnInputs::problem() const {
  engine::KnnProblem problem{table_.input.id, queries_.input.id, options_, goal_};
  match_widths(problem);
  for (size_t i = 0; i < table_.nominal_values.size(); ++i) {
    problem.nominal_codes.push_back(
        look_up(call_, table_.nominal_values[i], queries_.nominal_values[i]));
  }
  if (goal_.exclude_self && table_.sorted_ids && queries_.sorted_ids) {
    problem.id_codes = look_up(call_, *table_.sorted_ids, *queries_.sorted_ids);
  }
  problem.checks_queries = queries_.incomplete_rows > 0 || queries_.zero_rows > 0;
  return problem;
}

Datum KnnInputs::id_of(const FeatureRows& side, const Converter& convert, int64_t id) const {
  if (!side.sorted_ids) return id_type_.from_integer(id);
  return id_type_.from_value(convert(side.sorted_ids->value(id)));
}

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
