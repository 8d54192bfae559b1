#include "pg/query/trial_plan.h"

#include "pg/query/kept_queries.h"
#include "pg/query/subtransaction.h"
#include "pg/types/array_view.h"

extern "C" {
#include "utils/snapmgr.h"
}

namespace pgp::pg {
namespace {

// A view may name itself in a table expression, and then planning it would never end.
class Trial : Immovable {
 public:
  Trial() { is_under_way = true; }
  ~Trial() { is_under_way = false; }

  static inline bool is_under_way = false;
};

std::optional<double> plan_rows(Datum table_expr, std::optional<Datum> params) {
  // Longer lists are left to the call, which charges them to memory_limit.
  constexpr size_t kMostParameters = 65535;
  if (params && ArrayView(*params).size() > kMostParameters) return std::nullopt;
  return QueryLease({"", varlena_bytes(table_expr), params})->guess_rows();
}

}  // namespace

std::optional<double> trial_plan_rows(Datum table_expr, std::optional<Datum> params) {
  if (Trial::is_under_way || !ActiveSnapshotSet()) return std::nullopt;
  const Trial trial;
  std::optional<double> rows;
  guarded([&] {
    try_in_subtransaction([&] { entry_point([&] { rows = plan_rows(table_expr, params); }); });
  });
  return rows;
}

}  // namespace pgp::pg
