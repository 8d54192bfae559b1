#include "pg/engine/link_pool.h"

#include "pg/base/api.h"
#include "pg/base/guard.h"
#include "pg/engine/watcher.h"

extern "C" {
#include "storage/fd.h"
#include "utils/wait_event.h"
}

namespace pgp::pg {

using namespace std::chrono_literals;

PooledLink::PooledLink(engine::Descriptor socket, engine::SessionId session)
    : Link(std::move(socket)), session_(session) {
  guarded([] { ReserveExternalFD(); });
}

PooledLink::~PooledLink() { ReleaseExternalFD(); }

void InterruptListener::idle() {
  if (INTERRUPTS_PENDING_CONDITION()) guarded([] { ProcessInterrupts(); });
}

WaitEvent::WaitEvent() { pgstat_report_wait_start(PG_WAIT_EXTENSION); }
WaitEvent::~WaitEvent() { pgstat_report_wait_end(); }

std::unique_ptr<PooledLink> LinkPool::dial() {
  engine::Descriptor socket = engine::connect_to(engine::kSocketPath);
  if (!socket) return nullptr;
  auto link = std::make_unique<PooledLink>(std::move(socket), session_);
  InterruptListener listener;
  link->set_listener(&listener);
  const engine::Verdict verdict = link->greet(session_);
  link->set_listener(nullptr);
  is_refused_ = verdict == engine::Verdict::kRefused;
  return verdict == engine::Verdict::kWelcome ? std::move(link) : nullptr;
}

void LinkPool::log_once(const char* reason) {
  if (std::exchange(has_logged_, true)) return;
  guarded([&] {
    ereport(LOG, errmsg("pg_patterns has no engine, so this connection runs its calls itself"),
            errdetail_internal("%s", reason), errhidestmt(true), errhidecontext(true));
  });
}

bool LinkPool::open_session(Need need) {
  // A process's id and start tell it from all others, and the sum from its own earlier sessions.
  session_ =
      session_ != 0 ? session_ + 1 : uint64_t(MyProcPid) << 40 | (MyStartTimestamp & 0xffffffffff);
  is_refused_ = false;
  const auto connects = [&] { return (anchor_ = dial()) != nullptr || is_refused_; };
  Launch launch = connects() ? Launch::kConnected : Launch::kFailed;
  if (need == Need::kIfRunning) return anchor_ != nullptr;
  if (launch == Launch::kFailed && (need == Need::kRestart || Clock::now() >= next_launch_)) {
    // A dead engine's watcher, or a parallel query, may be about to free a slot.
    launch = launch_engine(connects, need == Need::kRestart ? 5s : has_logged_ ? 0ms : 200ms);
    if (launch == Launch::kFailed) next_launch_ = Clock::now() + 10s;
  }
  if (anchor_) {
    has_logged_ = false;
  } else if (need == Need::kStart) {
    log_once(is_refused_ ? "The installed engine is of another version than the loaded library."
             : launch == Launch::kNoSlot ? "All of max_worker_processes are in use."
                                         : "It could not be started.");
  }
  return anchor_ != nullptr;
}

std::unique_ptr<PooledLink> LinkPool::acquire(Need need) {
  // A dying engine's links close one by one, so only a new greeting shows that it lives.
  if (need == Need::kRestart) spare_ = nullptr;
  // The engine may die or retire at any moment.
  for (int tries = 0; tries < 3; ++tries) {
    if (anchor_ && anchor_->is_hung_up()) anchor_ = nullptr;
    if (!anchor_) spare_ = nullptr;
    if (!anchor_ && !open_session(need)) break;
    std::unique_ptr<PooledLink> link = std::move(spare_);
    if (!link || link->is_hung_up()) link = dial();
    if (link) return link;
    anchor_ = nullptr;
  }
  return nullptr;
}

void LinkPool::give_back(std::unique_ptr<PooledLink> link) noexcept {
  link->set_listener(nullptr);
  if (anchor_ && link->session() == session_ && !link->has_failed()) spare_ = std::move(link);
}

engine::Link* LinkPool::any_free() const { return spare_ ? spare_.get() : anchor_.get(); }

}  // namespace pgp::pg
