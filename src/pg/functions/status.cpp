// pg_patterns_last_run(), pg_patterns_devices() and pg_patterns_release().
#include <malloc.h>

#include "pg/base/backend.h"
#include "pg/cache/cache_lookup.h"
#include "pg/call/sql_call.h"

namespace pgp::pg {
namespace {

// Runs a function that is no search, and so leaves no report.
Datum run_status(FunctionCallInfo fcinfo, FunctionRef<void(Call&, ResultSet&)> body) {
  struct PlainHost : Host {
    void poll() override {
      guarded([] { CHECK_FOR_INTERRUPTS(); });
    }
    bool chooses_gpu(const Cost& /*cost*/) override { return false; }
    void warn(const std::string& message, const std::string& detail) override {
      report_warning(message, detail);
    }
  };
  entry_point([&] {
    PlainHost host;
    Call call(backend().resources, {}, host);
    ResultSet results(fcinfo, call);
    body(call, results);
  });
  return 0;
}

}  // namespace

PGP_EXPORT(pgp_last_run) {
  return run_status(fcinfo, [](Call&, ResultSet& results) {
    const auto& run = SqlCall::last_run();
    if (!run) return;
    results.add(text_datum(run->function), text_datum(run->used_gpu ? "gpu" : "cpu"),
                run->kernel.empty() ? std::nullopt : std::optional(text_datum(run->kernel)),
                BoolGetDatum(run->cached), Int64GetDatum(run->rows_read),
                Int64GetDatum(run->rows_skipped), Int64GetDatum(run->slices),
                Float8GetDatum(run->read_ms), Float8GetDatum(run->compute_ms),
                Float8GetDatum(run->total_ms), Int64GetDatum(run->peak_bytes));
  });
}

PGP_EXPORT(pgp_devices) {
  return run_status(fcinfo, [](Call& call, ResultSet& results) {
    for (const gpu::DeviceInfo& device : backend().gpu.list_devices(call)) {
      results.add(Int32GetDatum(device.ordinal), text_datum(device.name),
                  text_datum(concat(device.major, ".", device.minor)),
                  Int64GetDatum(device.total_bytes), Int64GetDatum(device.free_bytes));
    }
  });
}

PGP_EXPORT(pgp_release) {
  entry_point([] {
    clear_cache();
    // A table expression may call this while its caller still works on the GPU.
    if (SqlCall::any_running()) return;
    backend().gpu.release();
    backend().resources.threads.shut_down();
#ifdef __GLIBC__
    malloc_trim(0);
#endif
  });
  PG_RETURN_VOID();
}

}  // namespace pgp::pg
