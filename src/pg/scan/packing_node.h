// A plan node that parallel workers run below a Gather. The node feeds their rows to the engine,
// and turns the rest into packs for the leader, since a Gather costs more for each tuple than the
// scan that the workers share.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/base/basics.h"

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
  // `feed` is a WorkerFeed's recipe, or empty to pack all rows.
  Packing(PlannedStmt* plan, std::string_view feed);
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
