// What all the calls in one engine share.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "core/exec/resources.h"
#include "engine/run/admission.h"
#include "engine/run/batcher.h"
#include "engine/run/device_choice.h"
#include "engine/run/read_claims.h"
#include "engine/run/resident_store.h"

namespace pgp::engine {

class Builder;

// The inputs that parallel workers may add rows to, by a number that their leader passes on.
class SharedBuilders : Immovable {
 public:
  uint64_t add(const std::shared_ptr<Builder>& builder);
  // Null if its call has ended.
  std::shared_ptr<Builder> find(uint64_t ticket);

 private:
  std::mutex mutex_;
  std::map<uint64_t, std::weak_ptr<Builder>> builders_;
  // A ticket of an engine that has died must mean nothing to the next.
  uint64_t last_ticket_ = Clock::now().time_since_epoch().count();
};

struct Runner : Immovable {
  Runner();
  ~Runner();

  Resources resources{MemoryBudget::Owner::kEngine};
  Gpus gpus{*resources.gpu_memory};
  ResidentStore store;
  Admission admission;
  ReadClaims claims;
  SharedBuilders builders;
  Batcher batcher;
  std::atomic<uint32_t> sessions = 0;  // the open ones that have made a call
  std::atomic<uint64_t> calls = 0;
  std::atomic<uint64_t> index_updates = 0;  // that have begun
};

// A connection to PostgreSQL, as a runner knows it.
class Session : Immovable {
 public:
  Session(Runner& runner, SessionId id) : runner_(runner), id_(id) {}
  ~Session();

  Runner& runner() const { return runner_; }
  SessionId id() const { return id_; }
  void count_call();

 private:
  Runner& runner_;
  SessionId id_;
  std::atomic<bool> has_called_ = false;
};

}  // namespace pgp::engine
