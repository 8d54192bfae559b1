#include "pg/engine/link_pool.h"

#include "pg/base/guard.h"

extern "C" {
#include "storage/fd.h"
#include "utils/wait_event.h"
}

namespace pgp::pg {

PooledLink::PooledLink(engine::Descriptor socket, LinkPool& pool, engine::SessionId session)
    : Link(std::move(socket)), pool_(pool), session_(session) {
  guarded([] { ReserveExternalFD(); });
}

PooledLink::~PooledLink() { ReleaseExternalFD(); }

void PooledLink::give_back(std::unique_ptr<PooledLink> link) noexcept {
  link->set_listener(nullptr);
  LinkPool& pool = link->pool_;
  if (pool.anchor_ && link->session_ == pool.session_ && !link->has_failed()) {
    pool.spare_ = std::move(link);
  }
}

void InterruptListener::idle() {
  if (INTERRUPTS_PENDING_CONDITION()) guarded([] { ProcessInterrupts(); });
}

WaitEvent::WaitEvent() { pgstat_report_wait_start(PG_WAIT_EXTENSION); }
WaitEvent::~WaitEvent() { pgstat_report_wait_end(); }

// A process's id and start tell its sessions from those of all others.
LinkPool::LinkPool(std::string socket_path)
    : socket_path_(std::move(socket_path)),
      session_(uint64_t(MyProcPid) << 40 | (MyStartTimestamp & 0xffffffffff)) {}

std::unique_ptr<PooledLink> LinkPool::dial() {
  is_refused_ = false;
  engine::Descriptor socket = engine::connect_to(socket_path_.c_str());
  if (!socket) return nullptr;
  auto link = std::make_unique<PooledLink>(std::move(socket), *this, session_);
  InterruptListener listener;
  link->set_listener(&listener);
  const engine::Verdict verdict = link->greet(session_);
  link->set_listener(nullptr);
  is_refused_ = verdict == engine::Verdict::kRefused;
  return verdict == engine::Verdict::kWelcome ? std::move(link) : nullptr;
}

std::unique_ptr<PooledLink> LinkPool::acquire() {
  // The engine may die or retire at any moment.
  for (int tries = 0; tries < 3; ++tries) {
    if (!anchor_ || anchor_->is_hung_up()) {
      disconnect();
      ++session_;
      if (anchor_ = dial(); !anchor_) break;
    }
    std::unique_ptr<PooledLink> link = std::move(spare_);
    if (!link || link->is_hung_up()) link = dial();
    if (link) return link;
    anchor_ = nullptr;
  }
  return nullptr;
}

}  // namespace pgp::pg
