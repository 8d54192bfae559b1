// The Runtime of a build without nvcc.
#include "core/base/error.h"
#include "cuda/runtime/runtime.h"

namespace pgp::gpu {

Runtime::Status Runtime::status() const { return {State::kUnusable}; }
void Runtime::begin_start(int /*ordinal*/) {}

void Runtime::start(Call& /*call*/, int /*ordinal*/) {
  throw Error(ErrorCode::kNoGpu, "no usable GPU",
              "Set pg_patterns.device to auto or cpu, or rebuild with nvcc on the PATH.",
              "pg_patterns was built without CUDA.");
}

void Runtime::stop() noexcept {}
std::vector<DeviceInfo> Runtime::list_devices(Call& /*call*/) { return {}; }

}  // namespace pgp::gpu
