#include "pg/base/backend.h"

#include "pg/base/api.h"
#include "pg/base/guard.h"

extern "C" {
#include "storage/ipc.h"
}

namespace pgp::pg {
namespace {

// FATAL unwinds nothing, so threads may still be working on what the stack owns.
void stop_threads_at_exit(int /*code*/, Datum /*argument*/) {
  backend().resources.threads.shut_down();
  backend().gpu.prepare_for_exit();
}

}  // namespace

Backend& backend() {
  // Never destroyed: at exit, CUDA may have been unloaded first.
  static Backend* const instance = [] {
    guarded([] { before_shmem_exit(stop_threads_at_exit, 0); });
    return new Backend;
  }();
  return *instance;
}

}  // namespace pgp::pg
