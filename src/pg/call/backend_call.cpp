#include "pg/call/backend_call.h"

#include <utility>

#include "pg/base/settings.h"

namespace pgp::pg {
namespace {

std::optional<RunReport> last_report;

double milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

Resources& resources_for_new_call() {
  Resources& resources = backend().resources;
  resources.host_memory->set_limit(memory_limit_setting());
  if (!Dispatcher::any_exists()) resources.host_memory->reset_peak();
  return resources;
}

}  // namespace

void BackendCall::run(FunctionRef<std::optional<RunReport>(Attempts&)> attempt) {
  const Clock::time_point start = Clock::now();
  std::optional<RunReport> report;
  {
    const Scratch scratch;
    const InContext in_scratch(scratch);
    Attempts attempts;
    for (;;) {
      try {
        report = attempt(attempts);
        break;
      } catch (const engine::StartOver& why) {
        attempts.prepare_next(why);
      }
    }
  }
  if (!report) return;
  report->total_ms = milliseconds(Clock::now() - start);
  last_report = std::move(report);
}

const std::optional<RunReport>& BackendCall::last_run() { return last_report; }

BackendCall::BackendCall(std::string name, const RetryState& retry)
    : Call(resources_for_new_call(), call_settings(), *this),
      name_(std::move(name)),
      reporter_(name_),
      jobs_(*this, retry) {
  begin_phase("starting");
  faults().countdown = fault_at_setting();
  faults().fault = fault_setting();
}

void BackendCall::poll() {
  if (INTERRUPTS_PENDING_CONDITION()) guarded([] { ProcessInterrupts(); });
  reporter_.report_if_due(*this);
  jobs_.keep_alive();
}

double* BackendCall::count_time_in(double* total_ms) {
  const Clock::time_point now = Clock::now();
  if (running_total_ != nullptr) *running_total_ += milliseconds(now - counted_until_);
  counted_until_ = now;
  return std::exchange(running_total_, total_ms);
}

RunReport BackendCall::make_report() {
  jobs_.end();
  if (faults().has_struck() || jobs_.usage().fault_has_struck) {
    guarded([] { elog(DEBUG1, "pg_patterns.fault has struck"); });
  }
  const engine::WorkReport& work = jobs_.usage().work;
  return {.function = name_,
          .used_gpu = work.used_gpu,
          .kernel = comma_list(work.kernels),
          .slices = work.slices,
          .read_ms = read_ms_,
          .compute_ms = compute_ms_,
          .peak_bytes = std::max(resources().host_memory->peak(), jobs_.usage().peak_bytes)};
}

}  // namespace pgp::pg
