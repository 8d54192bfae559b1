#include "engine/client/link.h"

#include <sys/socket.h>

namespace pgp::engine {
namespace {

[[noreturn]] void raise(const Failure& failure) {
  const Error error(failure.code, failure.message, failure.hint, failure.detail);
  switch (failure.kind) {
    case Failure::Kind::kError:
      throw Error(error);
    case Failure::Kind::kRetry:
    case Failure::Kind::kRetryInTurn:
      throw StartOver(error, failure.kind == Failure::Kind::kRetryInTurn);
    case Failure::Kind::kOutOfMemory:
      throw std::bad_alloc();
    case Failure::Kind::kInternal:
      break;
  }
  throw std::runtime_error(failure.message);
}

}  // namespace

Descriptor connect_to(const char* path) {
  Descriptor end(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const SocketAddress address(path);
  return end && connect(end.number(), address.get(), address.size()) == 0 ? std::move(end)
                                                                          : Descriptor();
}

Link::Link(Descriptor socket) : channel_(std::move(socket)) {
  channel_.set_idle([this] {
    if (listener_ != nullptr) listener_->idle();
  });
}

Verdict Link::greet(SessionId session) {
  try {
    channel_.put(Hello{.build = kBuildId}, session);
    channel_.flush();
    const auto verdict = channel_.next<Verdict>();
    if (verdict == Verdict::kWelcome) {
      channel_.get(is_to_stand_in_);
      channel_.read_ring();
    }
    return verdict;
  } catch (const Closed&) {
    return Verdict::kRetired;
  }
}

void Link::abandon(std::exception_ptr why) {
  if (!failure_) failure_ = std::move(why);
  channel_.shut_down();
}

void Link::transfer(FunctionRef<void()> step) {
  if (failure_) std::rethrow_exception(failure_);
  is_busy_ = true;
  try {
    try {
      step();
    } catch (const Closed&) {
      throw_last_words();
    }
  } catch (...) {
    is_busy_ = false;
    abandon(std::current_exception());
    throw;
  }
  is_busy_ = false;
}

// A write finds that the engine has hung up before a read has found why.
void Link::throw_last_words() {
  try {
    await_result();
  } catch (const Closed&) {
    throw StartOver();
  }
  throw StartOver();
}

void Link::await_result() {
  for (;;) {
    switch (channel_.next<Reply>()) {
      case Reply::kProgress:
        if (const auto progress = channel_.next<Progress>(); listener_ != nullptr) {
          listener_->hear(progress);
        }
        break;
      case Reply::kWarning:
        if (const auto warning = channel_.next<Warning>(); listener_ != nullptr) {
          listener_->hear(warning);
        }
        break;
      case Reply::kResult:
        return;
      case Reply::kFailure:
        raise(channel_.next<Failure>());
    }
  }
}

}  // namespace pgp::engine
