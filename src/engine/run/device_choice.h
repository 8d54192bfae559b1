// Applies the settings that choose a device and its kernels.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/exec/call.h"
#include "core/exec/resources.h"
#include "core/index/search.h"
#include "core/itemsets/itemset_processor.h"
#include "core/match/search.h"
#include "cuda/families.h"
#include "cuda/runtime/runtime.h"

namespace pgp::engine {

// When device = auto takes the GPU.

// Starting CUDA and uploading an input are one-time costs, and nobody knows how many steps will
// follow. So the ledger pays each of them once the time lost without it would have covered it,
// which never costs more than twice the best choice in hindsight.
class GpuLedger {
 public:
  enum class Advice { kCpu, kCpuWhileGpuStarts, kGpu };

  static constexpr double kStartSeconds = 0.4;
  // Steps shorter than this never start CUDA, however many there are.
  static constexpr double kSmallStepSeconds = 0.001;

  Advice advise(const Cost& cost, bool gpu_is_ready) {
    const double saving = cost.cpu - cost.gpu;
    if (saving <= 0) return Advice::kCpu;
    if (gpu_is_ready) {
      // Steps on a resident input must not clear what another input has lost.
      if (cost.upload == 0) return Advice::kGpu;
      lost_without_upload_ += saving;
      if (lost_without_upload_ < cost.upload) return Advice::kCpu;
      lost_without_upload_ = 0;
      return Advice::kGpu;
    }
    if (saving > cost.upload + kStartSeconds) return Advice::kGpu;
    if (cost.cpu < kSmallStepSeconds) return Advice::kCpu;
    lost_without_upload_ += saving;
    if (lost_without_upload_ > cost.upload) lost_without_start_ += saving;
    return lost_without_start_ > kStartSeconds ? Advice::kCpuWhileGpuStarts : Advice::kCpu;
  }

  // An upload cannot win back what was lost on another input.
  void forget_input() { lost_without_upload_ = 0; }

 private:
  double lost_without_start_ = 0;
  double lost_without_upload_ = 0;
};

inline constexpr int kLastCudaDevice = 255;

enum class DeviceSetting { kAuto, kGpu, kCpu };

struct DeviceSettings {
  DeviceSetting device = DeviceSetting::kAuto;
  int cuda_device = 0;
  size_t gpu_memory_limit = 0;  // for this call; 0 leaves it to the engine's limit
  match::Kernel match_kernel = match::Kernel::kAuto;
  gpu::ItemsetKernel itemset_kernel = gpu::ItemsetKernel::kAuto;
  gpu::EpisodeTuning episode_tuning{};
};

// The engine's GPUs, each started when a call first wants it. Any thread may use them.
class Gpus : Immovable {
 public:
  explicit Gpus(MemoryBudget& memory) : memory_(memory) {}

  // For all calls and GPUs together; 0 is half of what is free when each GPU starts.
  void set_memory_limit(size_t bytes);
  // Gives back the GPUs and all that is kept on them, unless a call is running.
  void release();
  // Gives back the memory of copies that were dropped since each GPU's last call.
  void trim();
  // Whether a fault has destroyed a GPU's context. Only a new process is sure to get another.
  bool is_any_lost() const;

 private:
  friend class DeviceChoice;

  struct Gpu {
    gpu::Runtime runtime;
    GpuLedger ledger;  // what calls have learnt about when this GPU pays
    Clock::time_point last_tried;
  };

  void apply_memory_limit();
  void drop_copies();
  // Needs the mutex.
  void stop(Gpu& gpu);

  MemoryBudget& memory_;
  mutable std::mutex mutex_;
  std::map<int, Gpu> by_ordinal_;
  size_t memory_limit_ = 0;
  unsigned running_calls_ = 0;
};

// One call's use of the GPU that its cuda_device names.
class DeviceChoice : Immovable {
 public:
  DeviceChoice(Gpus& gpus, Call& call, const DeviceSettings& settings);
  ~DeviceChoice();

  // Under device = gpu, starts the GPU or throws 55000.
  void begin();

  // For Environment::chooses_gpu.
  bool use_gpu(const Cost& cost);

  // Starts CUDA in the background if work of this cost is coming.
  void anticipate(const Cost& cost);

  // Under auto, turns the rest of the call over to the CPU if `error` came from the GPU.
  bool fall_back(const Error& error);

  // The call read its input anew, so earlier calls say nothing about it.
  void note_new_input();
  std::vector<gpu::DeviceInfo> list_devices() { return gpu_->runtime.list_devices(call_); }

  // Each family's processors, with the GPU kernel that the settings name.
  Processors<match::Processor> match_processors();
  Processors<index::Processor> index_processors();
  Processors<itemsets::Processor> itemset_processors();
  Processors<episodes::Processor> episode_processors();
  Processors<clusters::Processor> cluster_processors();

 private:
  void start();

  Gpus& gpus_;
  Gpus::Gpu* gpu_;
  Call& call_;
  DeviceSettings settings_;
};

}  // namespace pgp::engine
