#include "support/test_call.h"

#include "core/base/error.h"
#include "cuda/runtime/runtime.h"

namespace pgp::test {

Resources& resources() {
  // Never destroyed: at exit, CUDA may have been unloaded first.
  static auto* const instance = new Resources;
  return *instance;
}

bool have_gpu() {
  if (gpu::state() == gpu::State::kStopped) {
    try {
      TestCall call;
      gpu::start(call, 0);
      gpu::set_memory_limit(0);
    } catch (const Error&) {
      return false;
    }
  }
  return gpu::state() == gpu::State::kReady;
}

}  // namespace pgp::test
