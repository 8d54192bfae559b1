// pg_patterns_engine, which src/pg/engine/watcher.cpp starts in the data directory.
//
// Its standard input is its lifeline: the watcher writes the settings there, and when that ends so
// does this program. It then exits with 0, since a postmaster that is PID 1 inherits an orphan and
// takes any other end for the crash of a backend.
#include <poll.h>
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

[[noreturn]] void run(const char* program) {
  prepare_process();
  Limits limits;
  if (!(std::cin >> limits)) _exit(0);
  const auto own_program = identity_of(program);
  const Descriptor listener = listen_at(kSocketPath);
  const auto own_socket = identity_of(kSocketPath);
  // Other threads may be in the middle of anything, so nothing is destroyed.
  const auto leave = [&] {
    if (identity_of(kSocketPath) == own_socket) unlink(kSocketPath);
    _exit(0);
  };
  Server server(limits, [&] {
    return identity_of(program) != own_program || identity_of(kSocketPath) != own_socket;
  });
  std::thread([&] {
    while (std::cin >> limits) server.set_limits(limits);
    leave();
  }).detach();

  // A backend may have been about to begin a call when it was told to leave.
  for (Clock::time_point last_needed = Clock::now();;) {
    pollfd watched{listener.number(), POLLIN, 0};
    if (poll(&watched, 1, kLookEveryMs) > 0) {
      Descriptor link(accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC));
      if (link && is_own_account(link)) server.serve(std::move(link));
    }
    if (!server.is_retired() || !server.is_idle()) last_needed = Clock::now();
    if (Clock::now() - last_needed > std::chrono::seconds(1)) leave();
  }
}

}  // namespace
}  // namespace pgp::engine

int main(int /*count*/, char** arguments) {
  try {
    pgp::engine::run(arguments[0]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pg_patterns_engine: %s\n", error.what());
    _exit(1);
  }
}
