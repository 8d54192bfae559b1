// The border between PostgreSQL's longjmp and C++'s exceptions, one guard for each direction.
#pragma once

#include <string>
#include <type_traits>

#include "core/base/function_ref.h"
#include "pg/base/nodes.h"

namespace pgp::pg {

// Stands for an error that still lies on PostgreSQL's error stack. Only entry_point() may catch it
// for good: locks and buffers are in no state to carry on.
struct PostgresError {};

void run_guarded(FunctionRef<void()> body);

// Calls into PostgreSQL, turning its errors into PostgresError. A longjmp may leave `body` at any
// point, so no object in `body` may need a destructor; throwing is allowed. Costs about 10 ns.
template <class Body>
auto guarded(const Body& body) {
  using Result = decltype(body());
  if constexpr (std::is_void_v<Result>) {
    run_guarded(body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>);
    Result result{};
    run_guarded([&] { result = body(); });
    return result;
  }
}

// Wraps every function that PostgreSQL calls, callbacks included. Any exception from `body` is
// raised as a PostgreSQL error, after the stack has unwound.
void entry_point(FunctionRef<void()> body);

// A message about a call that succeeds, and may not do what its caller meant.
struct Remark {
  bool is_warning = false;  // or else a NOTICE
  std::string message;
  std::string hint;

  bool operator==(const Remark&) const = default;
};

void report(const Remark& remark);
void report_notice(const std::string& message);
void report_warning(const std::string& message, const std::string& detail);

}  // namespace pgp::pg
