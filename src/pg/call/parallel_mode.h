// Whether the statement around a call may run in parallel.
//
// Our functions are PARALLEL RESTRICTED, so the planner may use workers for the rest of a
// statement. But nothing may then write or start a subtransaction, in the leader either, and the
// planner cannot see into a table expression. So a call whose table expression may need to do so
// vetoes the workers.
#pragma once

#include <optional>

#include "pg/base/nodes.h"

namespace pgp::pg {

// Whether a table expression runs the same while the statement around it has workers. `argument` is
// the expression that gives it, and `text` and `params` their values, if those are known.
bool allows_workers(PlannerInfo* root, Node* argument, std::optional<Datum> text,
                    std::optional<Datum> params);

// The statement that is being planned will start no workers.
void veto_workers(PlannerInfo* root);

}  // namespace pgp::pg
