// The engine's program, which src/pg/engine/watcher.cpp starts in the data directory:
//
//   pg_patterns_engine SOCKET [stand-in]
//
// Standard input is the engine's lifeline: its parent writes the limits there, and when that ends
// so does the engine. Only a stand-in first lets the calls of other connections finish. The engine
// then exits with 0, since a postmaster that is PID 1 inherits an orphan and takes any other end
// for the crash of a backend.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "engine/server/server.h"

namespace pgp::engine {
namespace {

constexpr int kLookEveryMs = 500;
constexpr std::chrono::seconds kGrace{1};

// Tells a file from one that has taken its name. Zeros if there is none.
std::pair<dev_t, ino_t> identity_of(const char* path) {
  struct stat status {};
  stat(path, &status);
  return {status.st_dev, status.st_ino};
}

void prepare_process() {
  std::vector<int> inherited;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int number : inherited) {
    if (number > STDERR_FILENO) close(number);
  }
  // Each connection takes two descriptors.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  // Of the server's processes, this is the one that the OOM killer can take without a restart.
  std::ofstream("/proc/self/oom_score_adj") << 500;
  // The program is started through a descriptor, whose number would otherwise be its name.
  prctl(PR_SET_NAME, "pg_patterns_engine");
  signal(SIGPIPE, SIG_IGN);
  umask(S_IRWXG | S_IRWXO | S_IXUSR);
}

// The socket gets its name only once it listens, and so replaces a dead engine's in one step.
Descriptor listen_at(const std::string& path) {
  const std::string draft = concat(path, '.', getpid());
  unlink(draft.c_str());
  Descriptor end(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const SocketAddress address(draft);
  if (!end || bind(end.number(), address.get(), address.size()) != 0 ||
      listen(end.number(), SOMAXCONN) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    throw std::system_error(errno, std::system_category(), concat("could not listen at ", path));
  }
  return end;
}

bool is_own_account(const Descriptor& link) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return getsockopt(link.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

// If accepting fails, as when descriptors run out, the connection stays queued and wakes poll()
// again.
void accept_link(const Descriptor& listener, Server& server) {
  pollfd watched{listener.number(), POLLIN, 0};
  const int ready = poll(&watched, 1, kLookEveryMs);
  if (ready == 0) return;
  Descriptor link(ready > 0 ? accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC) : -1);
  if (!link) return std::this_thread::sleep_for(std::chrono::milliseconds(20));
  if (is_own_account(link)) server.serve(std::move(link));
}

[[noreturn]] void run(const char* program, const char* path, bool is_stand_in) {
  prepare_process();
  Limits limits;
  if (!(std::cin >> limits)) _exit(0);
  const auto own_program = identity_of(program);
  const Descriptor listener = listen_at(path);
  const auto own_socket = identity_of(path);
  // Other threads may be in the middle of anything, so nothing is destroyed.
  const auto leave = [&] {
    if (identity_of(path) == own_socket) unlink(path);
    _exit(0);
  };
  const auto is_outdated = [&] {
    return identity_of(program) != own_program || identity_of(path) != own_socket;
  };
  Server server(limits, is_outdated, is_stand_in);
  std::thread([&] {
    while (std::cin >> limits) server.set_limits(limits);
    if (!is_stand_in) leave();
    server.retire_when_idle();
  }).detach();

  std::thread([&] {
    for (;; std::this_thread::sleep_for(std::chrono::seconds(5))) server.tidy();
  }).detach();

  // A backend may have been about to begin a call when it was told to leave.
  for (Clock::time_point last_needed = Clock::now();;) {
    accept_link(listener, server);
    const bool is_needed = !server.is_retired() || !server.is_idle();
    if (is_needed) last_needed = Clock::now();
    if (!is_needed && (!server.has_links() || Clock::now() - last_needed > kGrace)) leave();
  }
}

}  // namespace
}  // namespace pgp::engine

int main(int count, char** arguments) {
  try {
    if (count < 2) throw std::invalid_argument("PostgreSQL starts this program by itself");
    pgp::engine::run(arguments[0], arguments[1], count > 2);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pg_patterns_engine: %s\n", error.what());
    _exit(1);
  }
}
