// Decodes rows of (id, [label or target,] feature, ...) into a FeatureTable.
#pragma once

#include "engine/jobs/example_jobs.h"
#include "pg/call/sql_call.h"
#include "pg/functions/match/columns.h"
#include "pg/functions/match/example_facts.h"
#include "pg/functions/match/feature_decoder.h"
#include "pg/functions/match/match_results.h"
#include "pg/functions/match/numbers.h"
#include "pg/types/interner.h"
#include "pg/types/value_watch.h"

namespace pgp::pg {

using Examples = Loaded<ExampleFacts>;

// What stands for an id in a table that does not sort them: an integer, the bits of another value
// that is passed by value, or the place of its image.
int64_t unsorted_id(match::FeatureTable& table, const ValueType& type, Datum id);

class ExampleSink : public RowSink {
 public:
  struct Options {
    bool keeps_incomplete = false;
    // Whether ids that are no integers get their ranks, which a stream cannot give them.
    bool sorts_ids = true;
    std::optional<size_t> pattern_width{};
  };

  // For SqlCall::load().
  static std::string layout(const MatchColumns& columns, const Options& options);

  ExampleSink(SqlCall& call, const MatchColumns& columns, const Options& options);

  void row(const Datum* values, const bool* nulls) override;
  // In place of row(), for a sink that only checks rows: whether the metric can use this one.
  bool accepts(const Datum* values, const bool* nulls, const match::MetricOptions& options);
  // Before the first row: the engine is to search and drop all rows but the first `kept_bytes`.
  void stream(match::PatternQuery query, size_t kept_bytes, MatchResults& results);
  // Through parallel workers' feeds where it can.
  void read();
  Examples finish();

 private:
  struct Stream {
    match::MetricOptions options;
    MatchResults& results;
    size_t take_every;  // bytes of rows
    bool keeps_rows;
    size_t untaken_bytes = 0;
    size_t dropped_bytes = 0;
  };

  // Adds the row to the slice, or leaves it out.
  void decode(const Datum* values, const bool* nulls);
  // Hands the slice on, to become part of the input.
  void append_slice();
  engine::TablePointer new_slice() const;
  void take_matches();
  std::string text_of_id(Datum id) const;
  std::string describe_row(Datum id) const;
  void check_width(Datum id);
  void inspect_numbers(Datum id, const cpu::NumberSummary& seen, bool is_complete);
  void watch_nominal(size_t nominal);
  double outcome_of(const Datum* values);
  int64_t id_of(Datum id);

  SqlCall& call_;
  const MatchColumns& columns_;
  Options options_;
  std::unique_ptr<FeatureDecoder> features_;
  std::optional<NumberColumn> target_;
  std::optional<Interner> ids_;
  std::optional<Interner> labels_;
  std::vector<Interner> nominals_;
  std::vector<ValueWatch> vector_texts_;  // for each nominal feature
  engine::TablePointer slice_;
  ExampleFacts facts_;
  std::optional<Stream> stream_;
  uint64_t rows_seen_ = 0;
  size_t slice_bytes_;
  bool has_rows_ = false;
};

}  // namespace pgp::pg
