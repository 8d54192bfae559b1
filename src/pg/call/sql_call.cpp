#include "pg/call/sql_call.h"

#include <utility>

#include "pg/base/backend.h"
#include "pg/base/settings.h"
#include "pg/cache/cache_lookup.h"
#include "pg/scan/reader.h"

namespace pgp::pg {
namespace {

int running_calls = 0;
std::optional<RunReport> last_report;

}  // namespace

Datum SqlCall::run(FunctionCallInfo fcinfo, void (*body)(SqlCall&)) {
  entry_point([&] {
    RunReport report;
    {
      const Timer timer(report.total_ms);
      const Scratch scratch;
      const InContext in_scratch(scratch);
      SqlCall call(fcinfo);
      call.device_.begin();
      arm_fault_setting(call.faults());
      body(call);
      report = call.finish();
    }
    last_report = std::move(report);
  });
  return 0;
}

const std::optional<RunReport>& SqlCall::last_run() { return last_report; }
bool SqlCall::any_running() { return running_calls > 0; }

SqlCall::SqlCall(FunctionCallInfo fcinfo)
    : Call(backend().resources, call_settings(), *this),
      fcinfo_(fcinfo),
      arguments_(fcinfo),
      results_(fcinfo, *this),
      reporter_(arguments_.function_name()),
      device_(backend().gpu, *this, device_settings()) {
  backend().gpu.set_memory_limit(device_settings().gpu_memory_limit);
  begin_phase("starting");
  resources().host_memory->set_limit(memory_limit_setting());
  trim_cache();
  if (running_calls++ == 0) resources().host_memory->reset_peak();
}

SqlCall::~SqlCall() {
  --running_calls;
  trim_cache();
}

void SqlCall::poll() {
  if (INTERRUPTS_PENDING_CONDITION()) guarded([] { ProcessInterrupts(); });
  reporter_.report_if_due(*this);
}

void SqlCall::read(const TableExpr& table, RowSink& sink, const RowFilterRecipe* filter) {
  const Timer timer(read_ms_);
  begin_phase(concat("reading ", table.argument()));
  // A query may take long to give its first row, and nothing polls until then.
  reporter_.show(*this);
  tally_.add_rows(read_rows(*this, table, sink, filter));
  tally_.add(sink.tally());
  begin_phase(concat("preparing ", table.argument()));
}

std::shared_ptr<const Input> SqlCall::load_input(
    const TableExpr& table, std::string_view layout,
    FunctionRef<std::shared_ptr<const Input>()> decode) {
  const Timer timer(read_ms_);
  CacheLookup lookup(*this, fcinfo_->flinfo, table, layout);
  std::optional<CachedRead> found = lookup.find();
  if (table.is_main()) cached_ = found.has_value();
  if (!found) {
    if (table.is_main()) device_.note_new_input();
    cache_allowance_ = lookup.allowance();
    unkept_rows_ = lookup.unkept_rows();
    RowTally earlier = std::exchange(tally_, {});
    std::shared_ptr<const Input> input = decode();
    found = {std::move(input), std::exchange(tally_, std::move(earlier))};
    lookup.keep(*found);
  }
  tally_.add(found->tally);
  return found->input;
}

RunReport SqlCall::finish() {
  if (tally_.skipped() > 0) {
    report_notice(concat(arguments_.function_name(), " ", tally_.describe_skipped()));
  }
  for (const Remark& remark : tally_.remarks()) report(remark);
  return {.function = arguments_.function_name(),
          .used_gpu = used_gpu(),
          .kernel = kernels(),
          .cached = cached_,
          .rows_read = tally_.rows(),
          .rows_skipped = tally_.skipped(),
          .slices = slices(),
          .read_ms = read_ms_,
          .compute_ms = compute_ms_,
          .peak_bytes = resources().host_memory->peak()};
}

}  // namespace pgp::pg
