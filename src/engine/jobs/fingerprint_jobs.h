// The hashes by which a shard tells whether its input has changed between two requests.
#pragma once

#include "core/episodes/event_log.h"
#include "core/shards/fingerprint.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

struct FingerprintBaskets {
  uint64_t run(Task& task) const {
    return shards::fingerprint(task.call(), task.input<itemsets::Baskets>(baskets).lists());
  }

  InputId baskets = 0;
};

struct FingerprintLog {
  uint64_t run(Task& task) const {
    return shards::fingerprint(task.call(), task.input<episodes::EventLog>(log).timeline());
  }

  InputId log = 0;
};

}  // namespace pgp::engine
