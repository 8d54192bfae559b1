#include "engine/run/device_choice.h"

#include "core/clusters/screening.h"
#include "core/episodes/counter.h"
#include "cpu/families.h"

namespace pgp::engine {
namespace {

// A GPU that was full or faulty may recover.
constexpr auto kRetryAfter = std::chrono::minutes(1);

bool is_out_of_order(gpu::State state) {
  return state == gpu::State::kUnusable || state == gpu::State::kLost;
}

}  // namespace

void Gpus::set_memory_limit(size_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    memory_limit_ = bytes;
  }
  apply_memory_limit();
}

void Gpus::apply_memory_limit() {
  {
    const std::lock_guard lock(mutex_);
    size_t free_bytes = 0;
    for (const auto& each : by_ordinal_) {
      free_bytes += each.second.runtime.status().free_bytes_at_start;
    }
    const size_t limit = memory_limit_ != 0 ? memory_limit_ : free_bytes / 2;
    if (limit != 0) memory_.set_limit(limit);
  }
  memory_.shrink_to_limit();
}

void Gpus::drop_copies() {
  while (memory_.evict_one()) {
  }
}

void Gpus::stop(Gpu& gpu) {
  // A GPU that never started has no copies, and those on the others are still good.
  if (gpu.runtime.status().state != gpu::State::kUnusable) drop_copies();
  gpu.runtime.stop();
  gpu.ledger = {};
}

void Gpus::release() {
  const std::lock_guard lock(mutex_);
  if (running_calls_ > 0) return;
  for (auto& each : by_ordinal_) stop(each.second);
}

void Gpus::trim() {
  const std::lock_guard lock(mutex_);
  for (auto& each : by_ordinal_) each.second.runtime.trim_if_idle(memory_);
}

bool Gpus::is_any_lost() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(by_ordinal_, [](const auto& each) {
    return each.second.runtime.status().state == gpu::State::kLost;
  });
}

DeviceChoice::DeviceChoice(Gpus& gpus, Call& call, const DeviceSettings& settings)
    : gpus_(gpus), call_(call), settings_(settings) {
  if (settings.gpu_memory_limit > 0)
    call.memory(Location::kGpu)->set_limit(settings.gpu_memory_limit);
  const std::lock_guard lock(gpus_.mutex_);
  gpu_ = &gpus_.by_ordinal_[settings.cuda_device];
  call.set_gpu_profile(gpu_->runtime.status().profile);
  ++gpus_.running_calls_;
}

DeviceChoice::~DeviceChoice() {
  const std::lock_guard lock(gpus_.mutex_);
  --gpus_.running_calls_;
}

void DeviceChoice::note_new_input() {
  const std::lock_guard lock(gpus_.mutex_);
  gpu_->ledger.forget_input();
}

void DeviceChoice::begin() {
  if (settings_.device == DeviceSetting::kCpu) return;
  const bool insists = settings_.device == DeviceSetting::kGpu;
  {
    const std::lock_guard lock(gpus_.mutex_);
    const auto now = Clock::now();
    const bool is_broken = is_out_of_order(gpu_->runtime.status().state);
    const bool retries = is_broken && (insists || now - gpu_->last_tried > kRetryAfter);
    if (retries) gpus_.stop(*gpu_);
    if (retries || !is_broken) gpu_->last_tried = now;
  }
  if (insists) start();
}

void DeviceChoice::start() {
  if (call_.gpu_lease()) return;
  gpu_->runtime.start(call_, settings_.cuda_device);
  gpus_.apply_memory_limit();
}

bool DeviceChoice::use_gpu(const Cost& cost) {
  if (settings_.device != DeviceSetting::kAuto) return settings_.device == DeviceSetting::kGpu;
  {
    const std::lock_guard lock(gpus_.mutex_);
    const gpu::State state = gpu_->runtime.status().state;
    if (is_out_of_order(state)) return false;
    const GpuLedger::Advice advice = gpu_->ledger.advise(cost, state == gpu::State::kReady);
    if (advice == GpuLedger::Advice::kCpuWhileGpuStarts)
      gpu_->runtime.begin_start(settings_.cuda_device);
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
    const std::lock_guard lock(gpus_.mutex_);
    gpu_->runtime.begin_start(settings_.cuda_device);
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
    if (gpus_.is_any_lost()) gpus_.drop_copies();
    call_.warn(concat(error.what(), "; the call goes on with the CPU"), error.detail());
  }
  return true;
}

Processors<match::Processor> DeviceChoice::match_processors() {
  return {call_, [this] { return cpu::make_match_processor(call_); },
          [this] { return gpu::make_match_processor(call_, settings_.match_kernel); }};
}

Processors<index::Processor> DeviceChoice::index_processors() {
  return {call_, [this] { return cpu::make_index_processor(call_); },
          [this] { return gpu::make_index_processor(call_); }};
}

Processors<itemsets::Processor> DeviceChoice::itemset_processors() {
  return {call_, [this] { return cpu::make_itemset_processor(call_); },
          [this] { return gpu::make_itemset_processor(call_, settings_.itemset_kernel); }};
}

Processors<episodes::Processor> DeviceChoice::episode_processors() {
  return {call_, [this] { return cpu::make_episode_processor(call_); },
          [this] { return gpu::make_episode_processor(call_, settings_.episode_tuning); }};
}

Processors<clusters::Processor> DeviceChoice::cluster_processors() {
  return {call_, [this] { return cpu::make_cluster_processor(call_); },
          [this] { return gpu::make_cluster_processor(call_); }};
}

}  // namespace pgp::engine
