#include "pg/functions/match/knn_inputs.h"

#include <algorithm>

#include "pg/functions/match/index_route.h"

namespace pgp::pg {
namespace {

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

}  // namespace

FeatureSide::FeatureSide(SqlCall& call, const TableExpr& table, const IdType& id_type,
                         Outcome outcome, const match::MetricOptions& options)
    : call_(call),
      options_(options),
      id_type_(id_type),
      columns_(table, id_type_, outcome, match::info_of(options.metric)),
      convert_id_(columns_.types[0], id_type_.type()) {}

FeatureRows FeatureSide::decode(const FeatureOptions& layout) {
  const SqlCall::Timer timer = call_.time_reading();
  return build_features(call_, columns_,
                        Reader(call_, roles_of(columns_, layout)).read(columns_.source), layout);
}

void FeatureSide::load(const FeatureOptions& layout) {
  take(call_.load<FeatureMetadata>(columns_.source, layout_of(columns_, layout),
                                   [&](const CacheLookup&) { return decode(layout); }));
}

void FeatureSide::take(FeatureRows rows) {
  call_.skip_rows(kNoShares, rows.check_for(options_, columns_.source.argument()));
  rows_ = std::move(rows);
}

Datum FeatureSide::id_of(int64_t id) const {
  if (!rows_.sorted_ids) return id_type_.from_integer(id);
  return id_type_.from_value(convert_id_(rows_.sorted_ids->value(id)));
}

void FeatureSide::match_widths(const FeatureSide& queries, engine::KnnProblem& problem) const {
  const FeatureRows& other = queries.rows_;
  if (&queries == this || rows_.input.count == 0 || other.input.count == 0) return;
  const size_t nominals = rows_.nominal_values.size();
  const size_t searched = find_gaps(rows_, other, problem.table_gaps) + nominals;
  const size_t asking = find_gaps(other, rows_, problem.query_gaps) + nominals;
  if (asking != searched) {
    throw wrong_width(queries.columns_.source.argument(), other.first_id, asking,
                      concat("each row of ", columns_.source.argument()), searched,
                      columns_.are_bits);
  }
  check_feature_limit("each row", asking, columns_.are_bits);
}

engine::KnnProblem FeatureSide::problem(const FeatureSide& queries, const match::Goal& goal) const {
  const FeatureRows& other = queries.rows_;
  engine::KnnProblem problem{rows_.input.id, other.input.id, options_, goal};
  match_widths(queries, problem);
  for (size_t i = 0; i < rows_.nominal_values.size(); ++i) {
    problem.nominal_codes.push_back(
        look_up(call_, rows_.nominal_values[i], other.nominal_values[i]));
  }
  if (goal.exclude_self && rows_.sorted_ids && other.sorted_ids) {
    problem.id_codes = look_up(call_, *rows_.sorted_ids, *other.sorted_ids);
  }
  problem.checks_queries = other.incomplete_rows > 0 || other.zero_rows > 0;
  return problem;
}

KnnInputs::KnnInputs(SqlCall& call, const TableExpr& table, const TableExpr& queries,
                     Outcome outcome, const match::MetricOptions& options, const match::Goal& goal)
    : goal_(goal),
      table_(call, table, IdType(call.arguments()), outcome, options),
      queries_(call, queries, IdType(call.arguments()), Outcome::kNone, options) {
  table_.columns().check_comparable(queries_.columns());
  const bool is_mixed = match::info_of(options.metric).is_mixed;
  const FeatureOptions table_layout = table_.layout();
  // A prediction has a row for every query, even for one that cannot be searched.
  const FeatureOptions query_layout{.keeps_incomplete = is_mixed || outcome != Outcome::kNone};
  if (const auto route = IndexRoute::find(call, table_.columns(), table_layout)) {
    queries_.load(query_layout);
    if (std::optional<FeatureRows> narrowed =
            route->narrow(options, goal, queries_.rows(), table_layout)) {
      table_.take(std::move(*narrowed));
    } else if (route->is_whole_column()) {
      // The index's copy is to be the only one that stays.
      table_.read(table_layout);
    } else {
      table_.load(table_layout);
    }
  } else {
    table_.load(table_layout);
    const auto expected_queries = static_cast<size_t>(std::min(queries.estimated_rows(), 1e9));
    call.jobs().run(engine::AnticipateKnn{table_.rows().input.id, options, goal, expected_queries});
    queries_.load(query_layout);
  }
  if (!is_mixed) call.skip_rows(kNullFeature, queries_.rows().incomplete_rows);
}

}  // namespace pgp::pg
