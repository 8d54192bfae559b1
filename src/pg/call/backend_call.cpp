#include "pg/call/backend_call.h"

#include <utility>

#include "pg/base/settings.h"

namespace pgp::pg {
namespace {

constexpr unsigned kMostRetries = 8;
// A small call that is aborted so often queues as a large one does.
constexpr unsigned kMostQuickRetries = 4;

// Our functions are declared STABLE, so a query that calls one hides that one's volatile
// expression.
uint64_t volatile_reads = 0;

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

void Attempts::prepare_next(const engine::StartOver& why) {
  if (!why.has_lost_engine) {
    if (has_unrecorded_effects_ || ++retry_.retries > kMostRetries) throw Error(why);
    retry_.waits_for_turn |= why.waits_for_turn || retry_.retries > kMostQuickRetries;
    Dispatcher::abandon_all(why);
    return;
  }
  // At a shutdown, the engine ends together with the backends.
  guarded([] { CHECK_FOR_INTERRUPTS(); });
  if (has_unrecorded_effects_ || std::exchange(retry_.has_lost_engine, true) ||
      device_settings().device == engine::DeviceSetting::kGpu) {
    throw Error(why);
  }
  report_warning(concat(why.what(), "; the call starts over"), "The server's log says why.");
}

uint64_t Attempts::read(Call& call, const TableExpr& table, RowSink sink, std::string_view feed) {
  if (const auto recorded = recordings_.find(table.argument()); recorded != recordings_.end()) {
    recorded->second.replay(call, sink);
    return recorded->second.rows();
  }
  const uint64_t before = volatile_reads;
  if (table.source().is_volatile()) {
    ++volatile_reads;
    Recording& recording = [&]() -> Recording& {
      const InContext lasting(context_);
      return recordings_.try_emplace(table.argument(), table.columns()).first->second;
    }();
    return table.source().run(call, sink, feed, &recording);
  }
  const auto note_effects = [&] { has_unrecorded_effects_ |= volatile_reads != before; };
  try {
    const uint64_t rows = table.source().run(call, sink, feed, nullptr);
    note_effects();
    return rows;
  } catch (const engine::StartOver&) {
    note_effects();
    throw;
  }
}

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
