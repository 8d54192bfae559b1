// What an algorithm or a processor knows of the call that it works for.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/basics.h"
#include "core/base/error.h"
#include "core/base/faults.h"
#include "core/base/function_ref.h"
#include "core/exec/workspace.h"

namespace pgp {

// How fast the GPU at hand is. Every estimate of a step's time on it is made from these figures.

// Until the GPU has started nothing is known of it. The defaults are an H200's, so that a doubt is
// settled by starting it.
struct GpuProfile {
  double memory_bandwidth = 4.8e12;  // bytes a second
  double scalar_rate = 3.35e13;      // single-precision multiply-adds a second
  double double_rate = 1.67e13;      // double-precision ones
  double tensor_rate = 5.35e14;      // half-precision ones, on the tensor cores
  bool has_bit_tensors = true;       // whether those also multiply bits
  double link_bandwidth = 5e10;      // bytes a second from pinned host memory
  double launch_seconds = 4e-6;      // to queue one kernel or copy

  // The time to upload from ordinary memory, which the host's threads first copy to pinned memory.
  double upload_seconds(double bytes) const {
    constexpr double kHostCopyBandwidth = 15e9;
    return bytes / std::min(link_bandwidth, kHostCopyBandwidth);
  }
};

struct Resources;

struct Settings {
  unsigned threads = 1;
  size_t slice_bytes = 0;  // 0 lets the processor choose
  uint64_t max_results = 10'000'000;
};

// Estimated seconds for one step of work on each device.
struct Cost {
  double cpu = 0;     // with all of the call's threads
  double gpu = 0;     // launches and small copies included, given a resident input
  double upload = 0;  // to make the input resident; 0 if it is
};

// What a call holds of the GPU until it ends: its streams and its pinned memory. See cuda/runtime.
class GpuLease : public Immovable {
 public:
  virtual ~GpuLease() = default;
};

// The program that a call runs in: PostgreSQL, the engine or a test. Its methods are called on the
// call's own thread only.
class Environment {
 public:
  virtual ~Environment() = default;
  // Throws if the call is to end. Called often.
  virtual void poll() = 0;
  // If this returns true, the GPU is started.
  virtual bool chooses_gpu(const Cost& cost) = 0;

  // Passes a WARNING on to the caller.
  virtual void warn(const std::string& message, const std::string& detail) = 0;
};

// A Call belongs to the thread that makes it. Calls on one thread end in reverse order.
class Call : public Immovable {
 public:
  Call(Resources& resources, const Settings& settings, Environment& environment);

  Resources& resources() const { return resources_; }
  FaultPlan& faults() { return faults_; }

  // The call's account of host or GPU memory. Until a limit is set, only the process's applies.
  const std::shared_ptr<MemoryBudget>& memory(Location location) const {
    return location == Location::kHost ? host_memory_ : gpu_memory_;
  }

  // The bytes that one use may take: its share of the memory that is still available to the call.
  size_t available_for(const Share& share) const;

  const Settings& settings() const { return settings_; }
  unsigned threads() const { return settings_.threads; }
  // The number of threads may change only between two steps of an algorithm.
  void set_threads(unsigned threads) { settings_.threads = threads; }
  // The slice_size setting, or `preferred` if that leaves the choice to us.
  size_t slice_bytes(size_t preferred) const {
    return settings_.slice_bytes != 0 ? settings_.slice_bytes : preferred;
  }

  // Throws if the call was cancelled or another of its threads failed. A check costs a few
  // nanoseconds. Every thread must check at least every 50 ms.
  void check();

  // Runs body(task, thread) for each task below `tasks`, handed out in order, with `thread` below
  // threads(). Checks between tasks, and throws the first exception once all threads have stopped.
  // Inside another parallel_for the tasks run on the current thread.
  void parallel_for(size_t tasks, FunctionRef<void(size_t task, unsigned thread)> body);

  // For a tiny input, whose work mostly takes less time than waking a thread. Loops then call in
  // other threads only once the work has gone on for a while.
  void start_alone();

  // Runs body(begin, end, thread) over [0, count) in chunks of `grain`.
  template <class Body>
  void parallel_ranges(size_t count, size_t grain, const Body& body) {
    parallel_for(ceil_div(count, grain), [&](size_t task, unsigned thread) {
      body(task * grain, std::min(count, (task + 1) * grain), thread);
    });
  }

  // Decides where the next step runs. Use it through Processors::pick.
  bool use_gpu(const Cost& cost);

  const GpuProfile& gpu_profile() const { return gpu_profile_; }
  void set_gpu_profile(const GpuProfile& profile) { gpu_profile_ = profile; }
  // Null until the call has started the GPU. Only the call's own thread may use the lease.
  std::unique_ptr<GpuLease>& gpu_lease() { return gpu_lease_; }

  void warn(const std::string& message, const std::string& detail) {
    environment_.warn(message, detail);
  }

  // What other connections see: a phase such as "counting level 3", set on the call's own thread,
  // and the share of it that is done, set on any.
  void begin_phase(std::string phase) {
    phase_ = std::move(phase);
    set_progress(0);
  }
  void set_progress(double share) { progress_.store(share, std::memory_order_relaxed); }
  const std::string& phase() const { return phase_; }
  double progress() const { return progress_.load(std::memory_order_relaxed); }

  // What pg_patterns_last_run() shows. Kernels are noted on the call's own thread.
  void note_kernel(std::string_view name);
  void add_slices(uint64_t count) { slices_.fetch_add(count, std::memory_order_relaxed); }
  // Forgets the work so far, before it is done again on the CPU.
  void reset_report();
  const std::vector<std::string>& kernels() const { return kernels_; }
  uint64_t slices() const { return slices_; }
  bool used_gpu() const { return used_gpu_; }

 private:
  Resources& resources_;
  Settings settings_;
  Environment& environment_;
  std::shared_ptr<MemoryBudget> host_memory_;
  std::shared_ptr<MemoryBudget> gpu_memory_;
  FaultPlan faults_;
  BudgetScope charged_{host_memory_};
  FaultScope planned_{faults_};
  bool in_parallel_ = false;
  std::optional<std::chrono::steady_clock::time_point> alone_until_;
  std::atomic<bool> stopping_ = false;
  std::string phase_;
  std::atomic<double> progress_ = 0;
  std::vector<std::string> kernels_;
  std::atomic<uint64_t> slices_ = 0;
  bool used_gpu_ = false;
  GpuProfile gpu_profile_;
  std::unique_ptr<GpuLease> gpu_lease_;
};

// Throws 54000 if a call is certain to return `rows` rows and that is more than max_results.
// `advice` says how to ask for fewer, as the start of a sentence.
inline void check_result_limit(const Call& call, uint64_t rows, std::string_view advice) {
  if (rows <= call.settings().max_results) return;
  throw Error(ErrorCode::kLimitExceeded,
              concat("the result has more than ", call.settings().max_results, " rows"),
              concat(advice, ", or raise pg_patterns.max_results."));
}

// What the Processor interfaces of all families share. A step that a processor may decline returns
// a std::optional, which is then empty, and the algorithm takes another way.
class ProcessorBase {
 public:
  virtual ~ProcessorBase() = default;
  virtual Location location() const = 0;
};

// The families, for the headers that declare each device's factories.
// NOLINTBEGIN(bugprone-forward-declaration-namespace): every family has a Processor of its own
namespace match {
class Processor;
enum class Kernel;
}  // namespace match
namespace index {
class Processor;
}
namespace itemsets {
class Processor;
struct BitKernels;
}  // namespace itemsets
namespace episodes {
class Processor;
}
namespace clusters {
class Processor;
}
namespace series {
class Processor;
}
// NOLINTEND(bugprone-forward-declaration-namespace)

// A family's two processors, each made when first needed. An algorithm picks one for every step, so
// a long search moves to the GPU as soon as that has started and pays.
template <class Processor>
class Processors {
 public:
  using Factory = std::function<std::unique_ptr<Processor>()>;

  // With an empty `make_gpu`, every step runs on the CPU.
  Processors(Call& call, Factory make_cpu, Factory make_gpu)
      : call_(call), make_cpu_(std::move(make_cpu)), make_gpu_(std::move(make_gpu)) {}

  Processor& pick(const Cost& cost) {
    return make_gpu_ && call_.use_gpu(cost) ? made(gpu_, make_gpu_) : cpu();
  }
  Processor& cpu() { return made(cpu_, make_cpu_); }

 private:
  static Processor& made(std::unique_ptr<Processor>& processor, const Factory& make) {
    if (!processor) processor = make();
    return *processor;
  }

  Call& call_;
  Factory make_cpu_;
  Factory make_gpu_;
  std::unique_ptr<Processor> cpu_;
  std::unique_ptr<Processor> gpu_;
};

}  // namespace pgp
