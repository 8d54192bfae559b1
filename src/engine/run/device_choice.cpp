#include "engine/run/device_choice.h"

#include "cpu/episodes/processor.h"
#include "cpu/index/processor.h"
#include "cpu/itemsets/processor.h"
#include "cpu/match/processor.h"
#include "cuda/index/processor.h"
#include "cuda/match/processor.h"

namespace pgp::engine {
namespace {

// A GPU that was full or faulty may recover.
constexpr auto kRetryAfter = std::chrono::minutes(1);

bool is_out_of_order(gpu::State state) {
  return state == gpu::State::kUnusable || state == gpu::State::kLost;
}

}  // namespace

void SharedGpu::set_memory_limit(size_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    memory_limit_ = bytes;
  }
  apply_memory_limit();
}

void SharedGpu::apply_memory_limit() {
  {
    const std::lock_guard lock(mutex_);
    const size_t limit =
        memory_limit_ != 0 ? memory_limit_ : runtime_.status().free_bytes_at_start / 2;
    if (limit != 0) resources_.gpu_memory->set_limit(limit);
  }
  resources_.gpu_memory->shrink_to_limit();
}

void SharedGpu::drop_copies() {
  while (resources_.gpu_memory->give_up_one()) {
  }
}

void SharedGpu::stop() {
  drop_copies();
  runtime_.stop();
  ledger_ = {};
}

void SharedGpu::release() {
  const std::lock_guard lock(mutex_);
  if (running_calls_ == 0) stop();
}

void SharedGpu::prepare_for_exit() noexcept { runtime_.prepare_for_exit(); }

std::vector<gpu::DeviceInfo> SharedGpu::list_devices(Call& call) {
  return runtime_.list_devices(call);
}

DeviceChoice::DeviceChoice(SharedGpu& shared, Call& call, const DeviceSettings& settings)
    : shared_(shared), call_(call), settings_(settings) {
  if (settings.gpu_memory_limit > 0) call.memory(Place::kGpu)->set_limit(settings.gpu_memory_limit);
  call.set_gpu_profile(shared_.runtime_.status().profile);
  const std::lock_guard lock(shared_.mutex_);
  ++shared_.running_calls_;
}

DeviceChoice::~DeviceChoice() {
  // The limit may have fallen while the call held its copies.
  shared_.resources_.gpu_memory->shrink_to_limit();
  const std::lock_guard lock(shared_.mutex_);
  --shared_.running_calls_;
}

void DeviceChoice::note_new_input() {
  const std::lock_guard lock(shared_.mutex_);
  shared_.ledger_.forget_input();
}

void DeviceChoice::begin() {
  if (settings_.device == DeviceSetting::kCpu) return;
  const bool insists = settings_.device == DeviceSetting::kGpu;
  {
    const std::lock_guard lock(shared_.mutex_);
    const gpu::Runtime::Status status = shared_.runtime_.status();
    const auto now = Clock::now();
    const bool is_broken = is_out_of_order(status.state);
    const bool retries = is_broken && (insists || now - shared_.last_tried_ > kRetryAfter);
    const bool moves = status.state != gpu::State::kStopped &&
                       status.ordinal != settings_.cuda_device &&
                       (is_broken || shared_.running_calls_ == 1);
    if (retries || moves) shared_.stop();
    if (retries || moves || !is_broken) shared_.last_tried_ = now;
  }
  if (insists) start();
}

void DeviceChoice::start() {
  if (call_.gpu_lease()) return;
  shared_.runtime_.start(call_, settings_.cuda_device);
  shared_.apply_memory_limit();
}

bool DeviceChoice::use_gpu(const Cost& cost) {
  if (settings_.device != DeviceSetting::kAuto) return settings_.device == DeviceSetting::kGpu;
  {
    const std::lock_guard lock(shared_.mutex_);
    const gpu::State state = shared_.runtime_.status().state;
    if (is_out_of_order(state)) return false;
    const GpuLedger::Advice advice = shared_.ledger_.advise(cost, state == gpu::State::kReady);
    if (advice == GpuLedger::Advice::kCpuWhileGpuStarts)
      shared_.runtime_.begin_start(settings_.cuda_device);
    // A test of a GPU fault needs the GPU, however small its input.
    if (advice != GpuLedger::Advice::kGpu && armed_fault() < Fault::kGpuMemory) return false;
  }
  try {
    start();
  } catch (const Error& error) {
    if (!fall_back(error)) throw;
  }
  return settings_.device == DeviceSetting::kAuto;
}

void DeviceChoice::anticipate(const Cost& cost) {
  if (settings_.device == DeviceSetting::kAuto &&
      cost.cpu > cost.gpu + cost.upload + GpuLedger::kStartSeconds / 2) {
    const std::lock_guard lock(shared_.mutex_);
    shared_.runtime_.begin_start(settings_.cuda_device);
  }
}

bool DeviceChoice::fall_back(const Error& error) {
  const bool is_fault = error.code() == ErrorCode::kGpuFailed;
  const bool is_from_gpu =
      is_fault || error.code() == ErrorCode::kOutOfGpuMemory || error.code() == ErrorCode::kNoGpu;
  if (settings_.device != DeviceSetting::kAuto || !is_from_gpu) return false;
  settings_.device = DeviceSetting::kCpu;
  if (is_fault) {
    // After a failure of this call alone, other calls' copies are still good.
    if (shared_.is_lost()) shared_.drop_copies();
    call_.warn(concat(error.what(), "; the call goes on with the CPU"), error.detail());
  }
  return true;
}

Processors<match::Processor> DeviceChoice::match_processors() {
  Processors<match::Processor>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    make_gpu = [this] { return gpu::make_match_processor(call_, settings_.match_kernel); };
  }
  return {call_, [this] { return cpu::make_match_processor(call_); }, make_gpu};
}

Processors<index::Processor> DeviceChoice::index_processors() {
  Processors<index::Processor>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    make_gpu = [this] { return gpu::make_index_processor(call_); };
  }
  return {call_, [this] { return cpu::make_index_processor(call_); }, make_gpu};
}

Processors<itemsets::Processor> DeviceChoice::itemset_processors() {
  Processors<itemsets::Processor>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    make_gpu = [this] { return gpu::make_itemset_processor(call_, settings_.itemset_kernel); };
  }
  return {call_, [this] { return cpu::make_itemset_processor(call_); }, make_gpu};
}

Processors<episodes::Processor> DeviceChoice::episode_processors() {
  Processors<episodes::Processor>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    make_gpu = [this] { return gpu::make_episode_processor(call_, settings_.episode_tuning); };
  }
  return {call_, [this] { return cpu::make_episode_processor(call_); }, make_gpu};
}

}  // namespace pgp::engine
