#include "engine/run/read_claims.h"

namespace pgp::engine {

class ReadClaims::Claim : Immovable {
 public:
  Claim(ReadClaims& claims, Name name) : claims_(claims), name_(std::move(name)) {}
  ~Claim() {
    if (!is_held) return;
    const std::lock_guard lock(claims_.mutex_);
    claims_.readers_.erase(name_);
    claims_.ended_.notify_all();
  }

  bool is_held = false;

 private:
  ReadClaims& claims_;
  Name name_;
};

std::shared_ptr<ReadClaims::Claim> ReadClaims::try_claim(const ReadIdentity& identity,
                                                         const Activity& reader) {
  const Name name{identity.key, identity.version};
  const auto claim = std::make_shared<Claim>(*this, name);
  const std::lock_guard lock(mutex_);
  claim->is_held = readers_.emplace(name, &reader).second;
  return claim->is_held ? claim : nullptr;
}

bool ReadClaims::wait(Call& call, const ReadIdentity& identity, FunctionRef<bool()> is_served) {
  call.begin_phase("waiting for another connection's read");
  for (const auto end = Clock::now() + std::chrono::minutes(1); Clock::now() < end;) {
    call.check();
    std::unique_lock lock(mutex_);
    const auto reader = readers_.find({identity.key, identity.version});
    if (reader == readers_.end() || is_served()) return true;
    if (reader->second->has_been_idle_for(kStalledAfter)) break;
    ended_.wait_for(lock, std::chrono::milliseconds(20));
  }
  return false;
}

}  // namespace pgp::engine
