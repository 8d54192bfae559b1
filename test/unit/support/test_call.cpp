#include "support/test_call.h"

#include <cstdlib>
#include <string_view>

#include "core/base/error.h"

namespace pgp::test {

Resources& resources() {
  // Never destroyed: at exit, CUDA may have been unloaded first.
  static auto* const instance = new Resources;
  return *instance;
}

gpu::Runtime& gpu_runtime() {
  static auto* const instance = new gpu::Runtime;
  return *instance;
}

bool have_gpu() {
  if (gpu_runtime().status().state == gpu::State::kStopped) {
    try {
      const TestCall call(On::kGpu);
      gpu_memory().set_limit(gpu_runtime().status().free_bytes_at_start / 2);
    } catch (const Error&) {
      return false;
    }
  }
  return gpu_runtime().status().state == gpu::State::kReady;
}

bool is_gpu_required() {
  const char* value = std::getenv("REQUIRE_GPU");
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace pgp::test
