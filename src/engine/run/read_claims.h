// Who is reading which input just now, so that connections that miss it together read it once.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "core/exec/call.h"
#include "engine/run/admission.h"
#include "engine/run/identity.h"

namespace pgp::engine {

class ReadClaims : Immovable {
 public:
  class Claim;

  // The claim lasts as long as the pointer is held. Null if another call has it.
  std::shared_ptr<Claim> try_claim(const ReadIdentity& identity, const Activity& reader);

  // Waits until nobody has the claim or is_served(), which is asked whenever a claim ends. Returns
  // false if the claim's holder stalls first, or a minute has passed.
  bool wait(Call& call, const ReadIdentity& identity, FunctionRef<bool()> is_served);

 private:
  using Name = std::pair<Digest, Digest>;

  std::mutex mutex_;
  std::condition_variable ended_;
  std::map<Name, const Activity*> readers_;
};

}  // namespace pgp::engine
