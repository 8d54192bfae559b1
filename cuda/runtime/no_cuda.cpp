// runtime.h for a build without nvcc.
#include "core/base/error.h"
#include "cuda/runtime/runtime.h"

namespace pgp::gpu {

State state() { return State::kUnusable; }
int ordinal() { return 0; }
void begin_start(int /*ordinal*/) {}

void start(Call& /*call*/, int /*ordinal*/) {
  throw Error(ErrorCode::kNoGpu, "no usable GPU",
              "Set pg_patterns.device to auto or cpu, or rebuild with nvcc on the PATH.",
              "pg_patterns was built without CUDA.");
}

void set_memory_limit(size_t /*bytes*/) {}
void settle() noexcept {}
void stop() noexcept {}
void prepare_for_exit() noexcept {}
std::vector<DeviceInfo> list_devices(Call& /*call*/) { return {}; }

}  // namespace pgp::gpu
