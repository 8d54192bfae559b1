// The inputs of a function that compares rows with rows, read and brought into the same terms.
#pragma once

#include "engine/jobs/match_jobs.h"
#include "pg/functions/match/feature_input.h"

namespace pgp::pg {

// The rows of one table expression.
class FeatureSide : Immovable {
 public:
  // Checks the columns. Ids are returned as `id_type`.
  FeatureSide(SqlCall& call, const TableExpr& table, const IdType& id_type, Outcome outcome,
              const match::MetricOptions& options);

  const MatchColumns& columns() const { return columns_; }
  const FeatureRows& rows() const { return rows_; }
  // Only a mixed metric can use a row with a NULL feature.
  FeatureOptions layout() const {
    return {.keeps_incomplete = match::info_of(options_.metric).is_mixed};
  }

  // The rows come from one of these three: through the cache, past it, or from elsewhere.
  void load(const FeatureOptions& layout);
  void read(const FeatureOptions& layout) { take(decode(layout)); }
  void take(FeatureRows rows);

  // From an id in a job's result to what the call returns, in the current memory context.
  Datum id_of(int64_t id) const;

  // For a search of these rows by `queries`, which may be the same.
  engine::KnnProblem problem(const FeatureSide& queries, const match::Goal& goal) const;

 private:
  FeatureRows decode(const FeatureOptions& layout);
  void match_widths(const FeatureSide& queries, engine::KnnProblem& problem) const;

  SqlCall& call_;
  match::MetricOptions options_;
  IdType id_type_;
  MatchColumns columns_;
  Converter convert_id_;
  FeatureRows rows_;
};

// The two inputs of knn_join, knn_classify or knn_regress.
class KnnInputs : Immovable {
 public:
  // Checks the columns of both table expressions, and then reads them.
  KnnInputs(SqlCall& call, const TableExpr& table, const TableExpr& queries, Outcome outcome,
            const match::MetricOptions& options, const match::Goal& goal);

  const FeatureRows& table() const { return table_.rows(); }
  engine::KnnProblem problem() const { return table_.problem(queries_, goal_); }
  Datum row_id(int64_t id) const { return table_.id_of(id); }
  Datum query_id(int64_t id) const { return queries_.id_of(id); }

 private:
  match::Goal goal_;
  FeatureSide table_;
  FeatureSide queries_;
};

}  // namespace pgp::pg
