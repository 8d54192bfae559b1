// Decodes rows of (id, [label or target,] feature, ...) into an ExampleTable.
#pragma once

#include <memory>

#include "pg/functions/match/columns.h"
#include "pg/functions/match/example_table.h"
#include "pg/functions/match/number_decoder.h"
#include "pg/scan/row_sink.h"
#include "pg/types/interner.h"
#include "pg/types/value_watch.h"

namespace pgp::pg {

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

  ExampleSink(Call& call, const MatchColumns& columns, const Options& options);

  void row(const Datum* values, const bool* nulls) override;
  std::shared_ptr<ExampleTable> finish();

 protected:
  std::shared_ptr<ExampleTable> new_table() const;

  // Where the next row goes. A stream of numeric rows may replace it.
  std::shared_ptr<ExampleTable> table;

 private:
  std::string text_of_id(Datum id) const;
  std::string describe_row(Datum id) const;
  void check_width(Datum id);
  void inspect_numbers(Datum id, const cpu::NumberFacts& facts, bool is_complete);
  double outcome_of(const Datum* values);
  int64_t id_of(Datum id);
  void assign_codes();

  Call& call_;
  const MatchColumns& columns_;
  Options options_;
  NumberDecoder numbers_;
  std::optional<NumberColumn> target_;
  std::optional<Interner> ids_;
  std::optional<Interner> labels_;
  std::vector<Interner> nominals_;
  std::vector<ValueWatch> vector_texts_;  // for each nominal feature
  bool has_rows_ = false;
};

}  // namespace pgp::pg
