#include "pg/call/sql_call.h"

#include <utility>

namespace pgp::pg {

Datum SqlCall::run(FunctionCallInfo fcinfo, std::string_view symbol,
                   void (*body)(SqlCall&, const Arguments&)) {
  entry_point([&] {
    const Declaration* function = find_declaration(symbol, fcinfo->nargs);
    if (function == nullptr) throw std::logic_error(kOtherVersion);
    BackendCall::run([&](Attempts& attempts) {
      const Arguments arguments(fcinfo, *function);
      SqlCall call(fcinfo, arguments, attempts);
      body(call, arguments);
      return call.finish();
    });
  });
  return 0;
}

SqlCall::SqlCall(FunctionCallInfo fcinfo, const Arguments& arguments, Attempts& attempts)
    : BackendCall(arguments.function_name(), attempts.retry_state()),
      fcinfo_(fcinfo),
      attempts_(attempts),
      arguments_(arguments) {}

ResultSet& SqlCall::results() {
  if (results_) return *results_;
  jobs().end();
  return results_.emplace(fcinfo_, *this);
}

uint64_t SqlCall::read(const TableExpr& table, RowSink sink, std::string_view feed) {
  const Timer timer = time_reading();
  begin_phase(concat("reading ", table.argument()));
  // A query may take long to give its first row, and nothing polls until then.
  show_phase();
  const uint64_t rows = attempts_.read(*this, table, sink, feed);
  count_rows(rows);
  begin_phase(concat("preparing ", table.argument()));
  return rows;
}

void SqlCall::count_rows(uint64_t rows, const RowTally& left_out) {
  tally_.rows += rows;
  tally_.add(left_out);
}

std::optional<RunReport> SqlCall::finish() {
  results();
  if (tally_.skipped() > 0) {
    report_notice(concat(arguments_.function_name(), " ", tally_.describe_skipped()));
  }
  for (const Remark& remark : tally_.remarks) report(remark);
  RunReport run = make_report();
  if (!leaves_report_) return std::nullopt;
  run.cached = cached_;
  run.rows_read = tally_.rows;
  run.rows_skipped = tally_.skipped();
  return run;
}

}  // namespace pgp::pg
