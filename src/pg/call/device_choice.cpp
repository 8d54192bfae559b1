#include "pg/call/device_choice.h"

#include <chrono>

#include "core/base/faults.h"
#include "core/exec/gpu_ledger.h"
#include "core/memory/memory_budget.h"
#include "cuda/runtime/runtime.h"
#include "pg/base/guard.h"

namespace pgp::pg {
namespace {

using Clock = std::chrono::steady_clock;

// A GPU that was full or faulty may recover.
constexpr auto kRetryAfter = std::chrono::minutes(1);

GpuLedger ledger;
Clock::time_point last_tried;

void drop_gpu_copies() {
  while (gpu_memory().give_up_one()) {
  }
}

}  // namespace

void release_gpu() {
  drop_gpu_copies();
  gpu::stop();
  ledger = {};
}

DeviceChoice::~DeviceChoice() {
  if (started_) gpu::settle();
}

void DeviceChoice::note_new_input() { ledger.forget_input(); }

void DeviceChoice::begin(Call& call, bool is_outermost) {
  if (setting_ == DeviceSetting::kCpu) return;
  if (is_outermost && gpu::state() != gpu::State::kStopped) {
    const bool is_unusable = gpu::state() == gpu::State::kUnusable;
    if (!is_unusable) last_tried = Clock::now();
    const bool retries =
        is_unusable && (setting_ == DeviceSetting::kGpu || Clock::now() - last_tried > kRetryAfter);
    if (retries || gpu::ordinal() != cuda_device_setting()) release_gpu();
  }
  if (gpu::state() == gpu::State::kStopped) last_tried = Clock::now();
  if (setting_ == DeviceSetting::kGpu) start(call);
}

void DeviceChoice::start(Call& call) {
  if (started_) return;
  gpu::start(call, cuda_device_setting());
  started_ = true;
  gpu::set_memory_limit(gpu_memory_limit_setting());
  while (gpu_memory().used() > gpu_memory().limit() && gpu_memory().give_up_one()) {
  }
}

bool DeviceChoice::use_gpu(Call& call, const Cost& cost) {
  if (setting_ != DeviceSetting::kAuto) return setting_ == DeviceSetting::kGpu;
  const gpu::State state = gpu::state();
  if (state == gpu::State::kUnusable) return false;
  const GpuLedger::Advice advice = ledger.advise(cost, state == gpu::State::kReady);
  if (advice == GpuLedger::Advice::kCpuWhileGpuStarts) gpu::begin_start(cuda_device_setting());
  // A test of a GPU fault needs the GPU, however small its input.
  if (advice != GpuLedger::Advice::kGpu && armed_fault() < Fault::kGpuMemory) return false;
  try {
    start(call);
  } catch (const Error& error) {
    if (!fall_back(error)) throw;
  }
  return setting_ == DeviceSetting::kAuto;
}

void DeviceChoice::anticipate(const Cost& cost) const {
  if (setting_ == DeviceSetting::kAuto &&
      cost.cpu > cost.gpu + cost.upload + GpuLedger::kStartSeconds / 2) {
    gpu::begin_start(cuda_device_setting());
  }
}

bool DeviceChoice::fall_back(const Error& error) {
  const bool is_fault = error.code() == ErrorCode::kGpuFailed;
  const bool is_from_gpu =
      is_fault || error.code() == ErrorCode::kOutOfGpuMemory || error.code() == ErrorCode::kNoGpu;
  if (setting_ != DeviceSetting::kAuto || !is_from_gpu) return false;
  setting_ = DeviceSetting::kCpu;
  if (is_fault) {
    drop_gpu_copies();
    report_warning(concat(error.what(), "; the call goes on with the CPU"), error.detail());
  }
  return true;
}

}  // namespace pgp::pg
