// The path that every function takes: arguments, read, compute, rows out.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "core/data/input.h"
#include "engine/run/device_choice.h"
#include "pg/base/scratch.h"
#include "pg/call/progress.h"
#include "pg/call/result_set.h"
#include "pg/query/arguments.h"
#include "pg/query/table_expr.h"
#include "pg/scan/row_filter.h"
#include "pg/scan/row_sink.h"

// Defines the C function pgp_<name> for SQL. Its body sees `SqlCall& call`, and may throw.
#define PGP_FUNCTION(name)                                                       \
  static void run_##name(::pgp::pg::SqlCall& call);                              \
  PGP_EXPORT(pgp_##name) { return ::pgp::pg::SqlCall::run(fcinfo, run_##name); } \
  static void run_##name(::pgp::pg::SqlCall& call)

namespace pgp::pg {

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

class SqlCall : private Host, public Call {
 public:
  static Datum run(FunctionCallInfo fcinfo, void (*body)(SqlCall&));
  static const std::optional<RunReport>& last_run();
  // Whether a call is running further up the stack.
  static bool any_running();

  const Arguments& arguments() const { return arguments_; }
  ResultSet& results() { return results_; }
  engine::DeviceChoice& device() { return device_; }

  // Streams the table's rows into `sink`. A parallel read applies `filter`, if there is one.
  void read(const TableExpr& table, RowSink& sink, const RowFilterRecipe* filter = nullptr);

  // The table's decoded rows, from the cache or else from decode(), which calls read(). `layout`
  // names the Input's class and every option that changes what decode() makes. decode() returns
  // null if it kept nothing.
  template <class T, class Decode>
  std::shared_ptr<const T> load(const TableExpr& table, std::string_view layout,
                                const Decode& decode) {
    return std::static_pointer_cast<const T>(
        load_input(table, layout, [&]() -> std::shared_ptr<const Input> { return decode(); }));
  }
  // Inside decode(): the largest Input that the cache would keep, for a function that can also
  // stream; and how many rows an earlier call read of the same without keeping them.
  size_t cache_allowance() const { return cache_allowance_; }
  std::optional<uint64_t> unkept_rows() const { return unkept_rows_; }

  // Starts CUDA in the background if work of this cost is coming. Call it before the read.
  void anticipate(const Cost& cost) { device_.anticipate(cost); }

  // Returns work(). If the GPU fails it under device = auto, runs it again on the CPU, so `work`
  // must make its own processors and have no other effect.
  template <class Work>
  auto compute(const Work& work) {
    const Timer timer(compute_ms_);
    begin_phase("computing");
    try {
      return work();
    } catch (const Error& error) {
      if (!device_.fall_back(error)) throw;
    }
    reset_report();
    return work();
  }

  // For rows that are left out after the read. `reason` completes "rows with ...".
  void skip_rows(std::string_view reason, uint64_t count) { tally_.skip(reason, count); }

  // Sent once, when the call has succeeded.
  void remark(Remark remark) { tally_.remark(std::move(remark)); }

  uint64_t rows_skipped() const { return tally_.skipped(); }

 private:
  // Adds the time of a scope to a total, once even if such scopes nest.
  class Timer : Immovable {
   public:
    explicit Timer(double& total_ms) : total_ms_(total_ms), before_(total_ms) {}
    ~Timer() {
      total_ms_ =
          before_ + std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
    }

   private:
    using Clock = std::chrono::steady_clock;
    double& total_ms_;
    double before_;
    Clock::time_point start_ = Clock::now();
  };

  explicit SqlCall(FunctionCallInfo fcinfo);
  ~SqlCall() override;

  void poll() override;
  bool chooses_gpu(const Cost& cost) override { return device_.use_gpu(cost); }
  void warn(const std::string& message, const std::string& detail) override {
    report_warning(message, detail);
  }

  std::shared_ptr<const Input> load_input(const TableExpr& table, std::string_view layout,
                                          FunctionRef<std::shared_ptr<const Input>()> decode);
  RunReport finish();

  FunctionCallInfo fcinfo_;
  Arguments arguments_;
  ResultSet results_;
  ProgressReporter reporter_;
  engine::DeviceChoice device_;
  RowTally tally_;
  size_t cache_allowance_ = 0;
  std::optional<uint64_t> unkept_rows_;
  bool cached_ = false;
  double read_ms_ = 0;
  double compute_ms_ = 0;
};

}  // namespace pgp::pg
