#include "pg/call/sql_call.h"

#include <utility>

#include "pg/base/settings.h"

namespace pgp::pg {
namespace {

std::optional<RunReport> last_report;

double milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

Resources& resources_for_new_call() {
  Resources& resources = backend().runner.resources;
  resources.host_memory->set_limit(memory_limit_setting());
  if (!Dispatcher::any_exists()) resources.host_memory->reset_peak();
  return resources;
}

}  // namespace

Datum SqlCall::run(FunctionCallInfo fcinfo, void (*body)(SqlCall&)) {
  entry_point([&] {
    const Clock::time_point start = Clock::now();
    std::optional<RunReport> report;
    {
      const Scratch scratch;
      const InContext in_scratch(scratch);
      Attempts attempts;
      for (;;) {
        try {
          SqlCall call(fcinfo, attempts);
          body(call);
          report = call.finish();
          break;
        } catch (const engine::StartOver& why) {
          attempts.prepare_next(why);
        }
      }
    }
    if (!report) return;
    report->total_ms = milliseconds(Clock::now() - start);
    last_report = std::move(report);
  });
  return 0;
}

const std::optional<RunReport>& SqlCall::last_run() { return last_report; }

SqlCall::SqlCall(FunctionCallInfo fcinfo, Attempts& attempts)
    : Call(resources_for_new_call(), call_settings(), *this),
      fcinfo_(fcinfo),
      attempts_(attempts),
      arguments_(fcinfo),
      reporter_(arguments_.function_name()),
      jobs_(*this, attempts.setbacks()) {
  begin_phase("starting");
  faults().countdown = fault_at_setting();
  faults().fault = fault_setting();
}

ResultSet& SqlCall::results() {
  if (results_) return *results_;
  jobs_.end();
  return results_.emplace(fcinfo_, *this);
}

void SqlCall::poll() {
  if (INTERRUPTS_PENDING_CONDITION()) guarded([] { ProcessInterrupts(); });
  reporter_.report_if_due(*this);
  jobs_.keep_alive();
}

double* SqlCall::count_time_in(double* total_ms) {
  const Clock::time_point now = Clock::now();
  if (running_total_ != nullptr) *running_total_ += milliseconds(now - counted_until_);
  counted_until_ = now;
  return std::exchange(running_total_, total_ms);
}

uint64_t SqlCall::read(const TableExpr& table, RowSink& sink, const RowFilterRecipe* filter) {
  const Timer timer(*this, read_ms_);
  begin_phase(concat("reading ", table.argument()));
  // A query may take long to give its first row, and nothing polls until then.
  reporter_.show(*this);
  const uint64_t rows = attempts_.read(*this, table, sink, filter, jobs_.has_link());
  tally_.add_rows(rows);
  tally_.add(sink.tally());
  begin_phase(concat("preparing ", table.argument()));
  return rows;
}

std::optional<RunReport> SqlCall::finish() {
  results();
  if (tally_.skipped() > 0) {
    report_notice(concat(arguments_.function_name(), " ", tally_.describe_skipped()));
  }
  for (const Remark& remark : tally_.remarks()) report(remark);
  if (faults().has_struck() || jobs_.usage().fault_has_struck) {
    guarded([] { elog(DEBUG1, "pg_patterns.fault has struck"); });
  }
  if (!leaves_report_) return std::nullopt;
  const engine::WorkReport& work = jobs_.usage().work;
  return RunReport{
      .function = arguments_.function_name(),
      .used_gpu = work.used_gpu,
      .kernel = comma_list(work.kernels),
      .cached = cached_,
      .rows_read = tally_.rows(),
      .rows_skipped = tally_.skipped(),
      .slices = work.slices,
      .read_ms = read_ms_,
      .compute_ms = compute_ms_,
      .peak_bytes = std::max(resources().host_memory->peak(), jobs_.usage().peak_bytes)};
}

}  // namespace pgp::pg
