// The path that every function takes: arguments, read, compute, rows out.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "pg/base/scratch.h"
#include "pg/cache/cache_lookup.h"
#include "pg/call/attempts.h"
#include "pg/call/progress.h"
#include "pg/call/result_set.h"
#include "pg/query/arguments.h"
#include "pg/query/table_expr.h"
#include "pg/scan/row_filter.h"
#include "pg/scan/row_sink.h"

// Defines the C function pgp_<name> for SQL. Its body sees `SqlCall& call`, and may throw. Until
// it asks for call.results(), it may be stopped and run again.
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

// An input that a call's jobs can name, and the facts about it that a backend needs: plain data.
template <class Facts>
struct Loaded : Facts {
  engine::Built input{};
  // If not, some rows were searched and dropped, and `input.bytes` is what all would have taken.
  bool is_whole = true;
  std::shared_ptr<const engine::Blob> storage{};  // of the facts, if they come from the cache
};

class SqlCall : private Host, public Call {
 public:
  static Datum run(FunctionCallInfo fcinfo, void (*body)(SqlCall&));
  static const std::optional<RunReport>& last_run();

  const Arguments& arguments() const { return arguments_; }
  Dispatcher& jobs() { return jobs_; }
  // This ends the jobs.
  ResultSet& results();

  // Streams the table's rows into `sink`, and returns how many there were. A parallel read applies
  // `filter`, if there is one.
  uint64_t read(const TableExpr& table, RowSink& sink, const RowFilterRecipe* filter = nullptr);

  // The table's decoded rows, from the cache or else from decode(lookup), which calls read().
  // `layout` names the kind of input and every option that changes what decode() makes.
  template <class Facts, class Decode>
  Loaded<Facts> load(const TableExpr& table, std::string_view layout, const Decode& decode,
                     std::optional<Streaming> streaming = std::nullopt) {
    const Timer timer(*this, read_ms_);
    CacheLookup lookup(*this, jobs_, fcinfo_->flinfo, table, layout, streaming);
    const engine::Open::Result& opened = lookup.opened();
    if (table.is_main()) cached_ = opened.input.has_value();
    Loaded<Facts> loaded;
    Facts& facts = loaded;
    RowTally tally;
    if (opened.input) {
      engine::BlobReader(*opened.metadata).get(tally, facts, loaded.input);
      loaded.input.id = *opened.input;
      loaded.storage = opened.metadata;
    } else {
      std::swap(tally, tally_);
      loaded = decode(std::as_const(lookup));
      std::swap(tally, tally_);
      if (loaded.is_whole) {
        lookup.keep(loaded.input, tally.rows(),
                    [&](auto& writer) { writer.put(tally, facts, loaded.input); });
      } else {
        lookup.note_size(loaded.input.bytes);
      }
    }
    tally_.add(tally);
    return loaded;
  }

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

  // For rows that are left out after the read. `reason` completes "rows with ...".
  void skip_rows(std::string_view reason, uint64_t count) { tally_.skip(reason, count); }

  // Sent once, when the call has succeeded.
  void remark(Remark remark) { tally_.remark(std::move(remark)); }

  uint64_t rows_skipped() const { return tally_.skipped(); }

  // For a function that is no search.
  void leave_no_report() { leaves_report_ = false; }

 private:
  // Adds the time of a scope to a total, without that of the timers inside it.
  class Timer : Immovable {
   public:
    Timer(SqlCall& call, double& total_ms) : call_(call), outer_(call.count_time_in(&total_ms)) {}
    ~Timer() { call_.count_time_in(outer_); }

   private:
    SqlCall& call_;
    double* outer_;
  };

  SqlCall(FunctionCallInfo fcinfo, Attempts& attempts);

  void poll() override;
  bool chooses_gpu(const Cost& cost) override { return jobs_.use_gpu(cost); }
  void warn(const std::string& message, const std::string& detail) override {
    report_warning(message, detail);
  }

  // Returns where it was counted so far.
  double* count_time_in(double* total_ms);
  std::optional<RunReport> finish();

  FunctionCallInfo fcinfo_;
  Attempts& attempts_;
  Arguments arguments_;
  ProgressReporter reporter_;
  Dispatcher jobs_;
  std::optional<ResultSet> results_;
  RowTally tally_;
  bool cached_ = false;
  bool leaves_report_ = true;
  double read_ms_ = 0;
  double compute_ms_ = 0;
  double* running_total_ = nullptr;
  Clock::time_point counted_until_;
};

}  // namespace pgp::pg
