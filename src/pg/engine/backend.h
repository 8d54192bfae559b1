// What the calls of one backend share.
#pragma once

#include "engine/run/runner.h"
#include "pg/engine/link_pool.h"

namespace pgp::pg {

struct Backend : Immovable {
  // For calls that run locally. It starts no thread and no GPU until one does. Its host budget
  // serves all calls.
  engine::Runner runner{MemoryBudget::Owner::kConnection};
  engine::Session session{runner, 1};
  LinkPool links;
};

// Made at its first use, which must come after the fork.
Backend& backend();
bool has_backend();

// Runs a job on this connection's local session, and on the one in the engine if it has one. It
// neither waits nor fails, so it may be called during an abort.
template <class Job>
void tell_sessions(const Job& job) noexcept {
  try {
    job.run(backend().session);
    if (engine::Link* link = backend().links.any_free()) link->send(job);
  } catch (const std::exception&) {
    // These jobs only free memory early.
  }
}

}  // namespace pgp::pg
