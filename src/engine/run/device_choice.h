// Applies the settings that choose a device and its kernels.
#pragma once

#include <mutex>
#include <vector>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/exec/resources.h"
#include "core/index/processor.h"
#include "core/match/processor.h"
#include "cuda/episodes/processor.h"
#include "cuda/itemsets/processor.h"
#include "cuda/runtime/runtime.h"
#include "engine/run/gpu_ledger.h"

namespace pgp::engine {

enum class DeviceSetting { kAuto, kGpu, kCpu };

// Plain data.
struct DeviceSettings {
  DeviceSetting device = DeviceSetting::kAuto;
  int cuda_device = 0;
  size_t gpu_memory_limit = 0;  // for this call; 0 leaves it to the process's limit
  match::Kernel match_kernel = match::Kernel::kAuto;
  gpu::ItemsetKernel itemset_kernel = gpu::ItemsetKernel::kAuto;
  gpu::EpisodeTuning episode_tuning{};
};

// A process's GPU, and what its calls have learnt about when that pays. Any thread may use it.
class SharedGpu : Immovable {
 public:
  explicit SharedGpu(Resources& resources) : resources_(resources) {}

  // For all calls together; 0 is half of what is free when the GPU starts.
  void set_memory_limit(size_t bytes);

  // Gives back the GPU and all that is kept on it, unless a call is running.
  void release();

  // Whether a fault has destroyed the GPU's context, for all calls. Starting it again is tried, but
  // may need a new process.
  bool is_lost() const { return runtime_.status().state == gpu::State::kLost; }

  // Waits for the GPU to finish starting, and for queued work.
  void prepare_for_exit() noexcept;

  std::vector<gpu::DeviceInfo> list_devices(Call& call);

 private:
  friend class DeviceChoice;

  void apply_memory_limit();
  void drop_copies();
  void stop();

  Resources& resources_;
  gpu::Runtime runtime_;
  std::mutex mutex_;
  size_t memory_limit_ = 0;
  unsigned running_calls_ = 0;
  GpuLedger ledger_;
  Clock::time_point last_tried_;
};

// One call's use of it.
class DeviceChoice : Immovable {
 public:
  DeviceChoice(SharedGpu& shared, Call& call, const DeviceSettings& settings);
  ~DeviceChoice();

  // Under device = gpu, starts it or throws 55000.
  void begin();

  // For Host::chooses_gpu.
  bool use_gpu(const Cost& cost);

  // Starts CUDA in the background if work of this cost is coming.
  void anticipate(const Cost& cost);

  // Under auto, turns the rest of the call over to the CPU if `error` came from the GPU.
  bool fall_back(const Error& error);

  // The call read its input anew, so earlier calls say nothing about it.
  void note_new_input();

  // Each family's processors, with the GPU kernel that the settings name.
  Processors<match::Processor> match_processors();
  Processors<index::Processor> index_processors();
  Processors<itemsets::Processor> itemset_processors();
  Processors<episodes::Processor> episode_processors();

 private:
  void start();

  SharedGpu& shared_;
  Call& call_;
  DeviceSettings settings_;
};

}  // namespace pgp::engine
