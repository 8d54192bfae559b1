// A plan node that parallel workers run below a Gather. It turns their rows into packs, since a
// Gather costs more for each tuple than the scan that the workers share.
#pragma once

#include <cstdint>

#include "core/base/basics.h"
#include "pg/scan/row_filter.h"

struct EState;
struct Plan;
struct PlannedStmt;

namespace pgp::pg {

void register_packing_node();

// Whether the plan ends in a plain Gather.
bool can_pack(const PlannedStmt* plan);

// Until the end of the scope, a plan that can pack has the node and returns packs.
class Packing : Immovable {
 public:
  // `filter` may be null.
  Packing(PlannedStmt* plan, const RowFilterRecipe* filter);
  ~Packing();

  // Whether an executor has started the node. None does if SPI has had to plan again.
  bool is_running() const { return executor_ != nullptr; }
  // Has the executor count the current pack as that many rows, which pg_stat_statements and pgaudit
  // then show.
  void count_as_rows(uint64_t rows) const;

 private:
  PlannedStmt* plan_;
  Plan* plain_tree_;
  EState* executor_ = nullptr;
};

}  // namespace pgp::pg
