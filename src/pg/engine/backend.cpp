#include "pg/engine/backend.h"

#include "pg/base/api.h"
#include "pg/base/guard.h"

extern "C" {
#include "storage/ipc.h"
}

namespace pgp::pg {
namespace {

// Never destroyed: at exit, CUDA may have been unloaded first.
Backend* instance = nullptr;

// FATAL unwinds nothing, so threads may still be working on what the stack owns.
void stop_threads_at_exit(int /*code*/, Datum /*argument*/) {
  backend().runner.resources.threads.shut_down();
  backend().runner.gpu.prepare_for_exit();
}

}  // namespace

Backend& backend() {
  if (instance == nullptr) {
    instance = new Backend;
    guarded([] { before_shmem_exit(stop_threads_at_exit, 0); });
  }
  return *instance;
}

bool has_backend() { return instance != nullptr; }

}  // namespace pgp::pg
