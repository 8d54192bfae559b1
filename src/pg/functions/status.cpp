// The functions that show what runs and what it holds, and pg_patterns_release(). They take no
// arguments and need no estimate, so only their SQL declares them.
#include "core/memory/heap.h"
#include "engine/jobs/status_jobs.h"
#include "pg/call/sql_call.h"
#include "pg/query/prepared_query.h"

extern "C" {
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "mb/pg_wchar.h"
#include "utils/acl.h"
}

namespace pgp::pg {
namespace {

// Nothing if no engine runs.
template <class Job>
std::optional<engine::ResultOf<Job>> ask_engine(const Job& job) {
  std::unique_ptr<PooledLink> link = backend().engines.acquire_if_running();
  if (!link) return std::nullopt;
  InterruptListener listener;
  link->set_listener(&listener);
  try {
    link->send(job);
    auto result = link->receive<Job>();
    PooledLink::give_back(std::move(link));
    return result;
  } catch (const engine::StartOver&) {
    return std::nullopt;
  }
}

std::optional<Datum> database_name(Oid database) {
  return guarded([&]() -> std::optional<Datum> {
    HeapTuple row = catalog_row(DATABASEOID, database);
    if (row == nullptr) return std::nullopt;
    return NameGetDatum(&fields_in<FormData_pg_database>(row).datname);
  });
}

// Another database's text may be of another encoding, so only the part valid in ours is shown.
Datum source_datum(std::string_view source) {
  const int valid = pg_encoding_verifymbstr(GetDatabaseEncoding(), source.data(),
                                            static_cast<int>(source.size()));
  return text_datum(source.substr(0, valid));
}

void add_resident(ResultSet& results, const engine::ResidentInfo& entry) {
  const engine::Origin& origin = entry.origin;
  const bool is_visible = guarded([&] {
    return has_privs_of_role(GetUserId(), origin.role) ||
           has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
  });
  results.add(
      database_name(origin.database),
      source_datum(is_visible ? std::string_view(origin.source) : "<insufficient privilege>"),
      is_visible ? Int64GetDatum(origin.rows) : kSqlNull, Int64GetDatum(entry.host_bytes),
      Int64GetDatum(entry.gpu_bytes), Int64GetDatum(entry.hits),
      TimestampTzGetDatum(time_t_to_timestamptz(0) + entry.last_used));
}

}  // namespace

PGP_FUNCTION(last_run, {}) {
  call.leave_no_report();
  const auto& run = SqlCall::last_run();
  if (!run) return;
  call.results().add(text_datum(run->function), text_datum(run->used_gpu ? "gpu" : "cpu"),
                     run->kernel.empty() ? kSqlNull : text_datum(run->kernel),
                     BoolGetDatum(run->cached), Int64GetDatum(run->rows_read),
                     Int64GetDatum(run->rows_skipped), Int64GetDatum(run->slices),
                     Float8GetDatum(run->read_ms), Float8GetDatum(run->compute_ms),
                     Float8GetDatum(run->total_ms), Int64GetDatum(run->peak_bytes));
}

PGP_FUNCTION(devices, {}) {
  call.leave_no_report();
  call.jobs().stay_on_cpu();
  for (const gpu::DeviceInfo& device : call.jobs().run(engine::ListDevices{})) {
    call.results().add(Int32GetDatum(device.ordinal), text_datum(device.name),
                       text_datum(concat(device.major, ".", device.minor)),
                       Int64GetDatum(device.total_bytes), Int64GetDatum(device.free_bytes));
  }
}

PGP_FUNCTION(engine, {}) {
  call.leave_no_report();
  if (const auto status = ask_engine(engine::Status{})) {
    call.results().add(Int32GetDatum(status->pid), Int32GetDatum(status->connections),
                       Int64GetDatum(status->calls), Int64GetDatum(status->host_bytes),
                       Int64GetDatum(status->gpu_bytes));
  }
}

PGP_FUNCTION(resident, {}) {
  call.leave_no_report();
  if (const auto entries = ask_engine(engine::ListResident{})) {
    for (const engine::ResidentInfo& entry : *entries) add_resident(call.results(), entry);
  }
}

PGP_EXPORT(pgp_release) {
  entry_point([] {
    forget_kept_queries();
    // A table expression may call this function while its caller has work in the engine.
    if (!Dispatcher::any_exists()) backend().engines.end_private_engine();
    ask_engine(engine::Release{});
    release_heap();
  });
  PG_RETURN_VOID();
}

}  // namespace pgp::pg
