// A call in a backend, which is that of a function or one step of an index scan, and its retries
// when the engine has died or has aborted it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "pg/base/scratch.h"
#include "pg/call/progress.h"
#include "pg/engine/dispatcher.h"
#include "pg/query/table_expr.h"
#include "pg/scan/recording.h"

namespace pgp::pg {

// What outlasts one attempt at a call. No row is returned before the last job has ended.
class Attempts : Immovable {
 public:
  const RetryState& retry_state() const { return retry_; }

  // Returns if the call may start over, and otherwise throws its error.
  void prepare_next(const engine::StartOver& why);

  // Like RowSource::run(), but never runs a volatile expression twice.
  uint64_t read(Call& call, const TableExpr& table, RowSink sink, std::string_view feed);

 private:
  RetryState retry_;
  MemoryContext context_ = CurrentMemoryContext;
  std::map<std::string, Recording> recordings_;  // by argument
  bool has_unrecorded_effects_ = false;
};

// What pg_patterns_last_run() shows.
struct RunReport {
  std::string function;
  bool used_gpu = false;
  std::string kernel;
  bool cached = false;
  uint64_t rows_read = 0;
  uint64_t rows_skipped = 0;
  uint64_t slices = 0;
  double read_ms = 0;
  double compute_ms = 0;
  double total_ms = 0;
  size_t peak_bytes = 0;
};

class BackendCall : private Environment, public Call {
 public:
  // Adds the time of a scope to a total, without that of the timers inside it.
  class Timer : Immovable {
   public:
    Timer(BackendCall& call, double& total_ms)
        : call_(call), outer_(call.count_time_in(&total_ms)) {}
    ~Timer() { call_.count_time_in(outer_); }

   private:
    BackendCall& call_;
    double* outer_;
  };

  // Runs attempt(), which makes the call, again and again until the call need not be retried. All
  // attempts share one memory context.
  static void run(FunctionRef<std::optional<RunReport>(Attempts&)> attempt);
  static const std::optional<RunReport>& last_run();

  BackendCall(std::string name, const RetryState& retry);

  Dispatcher& jobs() { return jobs_; }

  // Returns work(), and counts its time as computing.
  template <class Work>
  auto timed(const Work& work) {
    const Timer timer(*this, compute_ms_);
    return work();
  }
  template <class Job>
  auto compute(const Job& job) {
    begin_phase("computing");
    return timed([&] { return jobs_.run(job); });
  }

  // Ends the call in the engine, and returns what it did.
  RunReport make_report();

  Timer time_reading() { return {*this, read_ms_}; }
  void show_phase() { reporter_.show(*this); }

 private:
  void poll() override;
  bool chooses_gpu(const Cost& /*cost*/) override { return false; }
  void warn(const std::string& message, const std::string& detail) override {
    report_warning(message, detail);
  }

  // Counts the time from now on in `total_ms`, and returns the total that was being counted before.
  double* count_time_in(double* total_ms);

  std::string name_;
  ProgressReporter reporter_;
  Dispatcher jobs_;
  double read_ms_ = 0;
  double compute_ms_ = 0;
  double* running_total_ = nullptr;
  Clock::time_point counted_until_;
};

}  // namespace pgp::pg
