#include "pg/base/guard.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "core/base/error.h"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace pgp::pg {
namespace {

int sqlstate_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kNullArgument:
      return ERRCODE_NULL_VALUE_NOT_ALLOWED;
    case ErrorCode::kInvalidArgument:
      return ERRCODE_INVALID_PARAMETER_VALUE;
    case ErrorCode::kWrongColumns:
      return ERRCODE_DATATYPE_MISMATCH;
    case ErrorCode::kBadValue:
      return ERRCODE_DATA_EXCEPTION;
    case ErrorCode::kLimitExceeded:
      return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    case ErrorCode::kOutOfMemory:
    case ErrorCode::kOutOfGpuMemory:
      return ERRCODE_OUT_OF_MEMORY;
    case ErrorCode::kNoGpu:
      return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
    case ErrorCode::kGpuFailed:
    case ErrorCode::kEngineFailed:
      return ERRCODE_SYSTEM_ERROR;
    case ErrorCode::kNotSupported:
      return ERRCODE_FEATURE_NOT_SUPPORTED;
  }
  return ERRCODE_INTERNAL_ERROR;
}

// An exception's contents, in a form that needs neither an allocation nor a destructor.
struct Report {
  using Text = std::array<char, 1024>;

  void set(int new_sqlstate, const char* new_message, const char* new_hint = "",
           const char* new_detail = "") {
    sqlstate = new_sqlstate;
    copy(message, new_message);
    copy(hint, new_hint);
    copy(detail, new_detail);
  }

  static void copy(Text& to, const char* from) {
    const int length = pg_mbcliplen(from, strnlen(from, to.size()), to.size() - 1);
    *std::copy_n(from, length, to.begin()) = '\0';
  }

  int sqlstate;
  Text message;
  Text hint;
  Text detail;
};

enum class Outcome { kDone, kPostgresError, kReport };

Outcome run_catching(FunctionRef<void()> body, Report& report) noexcept {
  try {
    body();
    return Outcome::kDone;
  } catch (const PostgresError&) {
    return Outcome::kPostgresError;
  } catch (const Error& error) {
    report.set(sqlstate_of(error.code()), error.what(), error.hint().c_str(),
               error.detail().c_str());
  } catch (const std::bad_alloc&) {
    report.set(ERRCODE_OUT_OF_MEMORY, "out of memory",
               "Lower pg_patterns.memory_limit to what the server can spare.");
  } catch (const std::exception& error) {
    report.set(ERRCODE_INTERNAL_ERROR, error.what());
  } catch (...) {
    report.set(ERRCODE_INTERNAL_ERROR, "unknown exception in pg_patterns");
  }
  return Outcome::kReport;
}

}  // namespace

void run_guarded(FunctionRef<void()> body) {
  // What PG_TRY does, in a form that also survives an exception.
  const struct Handlers {
    sigjmp_buf* jump = PG_exception_stack;
    ErrorContextCallback* callbacks = error_context_stack;
    ~Handlers() {
      PG_exception_stack = jump;
      error_context_stack = callbacks;
    }
  } outer;
  MemoryContext const volatile context = CurrentMemoryContext;
  sigjmp_buf jump;
  if (sigsetjmp(jump, 0) != 0) {
    MemoryContextSwitchTo(context);
    throw PostgresError();
  }
  PG_exception_stack = &jump;
  body();
}

void entry_point(FunctionRef<void()> body) {
  Report report;
  const Outcome outcome = run_catching(body, report);
  if (outcome == Outcome::kDone) return;
  if (outcome == Outcome::kPostgresError) PG_RE_THROW();
  ereport(ERROR, errcode(report.sqlstate), errmsg_internal("%s", report.message.data()),
          report.detail[0] != '\0' ? errdetail_internal("%s", report.detail.data()) : 0,
          report.hint[0] != '\0' ? errhint("%s", report.hint.data()) : 0);
}

void report(const Remark& remark) {
  guarded([&] {
    ereport(remark.is_warning ? WARNING : NOTICE, errmsg_internal("%s", remark.message.c_str()),
            errhint("%s", remark.hint.c_str()), errhidecontext(true));
  });
}

void report_notice(const std::string& message) {
  guarded([&] { ereport(NOTICE, errmsg_internal("%s", message.c_str()), errhidecontext(true)); });
}

void report_warning(const std::string& message, const std::string& detail) {
  guarded([&] {
    ereport(WARNING, errmsg_internal("%s", message.c_str()),
            errdetail_internal("%s", detail.c_str()));
  });
}

}  // namespace pgp::pg
