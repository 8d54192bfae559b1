// One call's part in the engine: the inputs that it holds, and the device that its jobs run on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/protocol/archive.h"
#include "engine/run/runner.h"

namespace pgp::engine {

// One of a task's inputs.
using InputId = uint32_t;

// What pg_patterns_last_run() shows of the work done.
struct WorkReport {
  static WorkReport of(const Call& call) {
    return {call.used_gpu(), call.kernels(), call.slices()};
  }
  void add(const WorkReport& other) {
    used_gpu = used_gpu || other.used_gpu;
    for (const std::string& kernel : other.kernels) {
      if (std::ranges::count(kernels, kernel) == 0) kernels.push_back(kernel);
    }
    slices += other.slices;
  }

  bool used_gpu = false;
  std::vector<std::string> kernels;
  uint64_t slices = 0;
};

struct TaskSettings {
  DeviceSettings device;
  size_t cache_size = 0;
  size_t memory_limit = MemoryBudget::kUnlimited;
  unsigned retries = 0;
  bool waits_for_turn = false;
};

// The rows of an input that is being read, as far as they have arrived.
class Builder : Immovable {
 public:
  virtual ~Builder() = default;
  // From now on no other thread adds rows.
  virtual void close() {}
};

class Task : MemoryBudget::Evictor, Immovable {
 public:
  // `call` must choose its devices through device().
  Task(Session& session, Call& call, const TaskSettings& settings);
  ~Task() override;

  // Call before the first job. May wait for the call's turn, and under device = gpu for the GPU.
  void begin();

  Session& session() const { return session_; }
  Runner& runner() const { return session_.runner(); }
  Call& call() const { return call_; }
  DeviceChoice& device() { return device_; }
  const DeviceSettings& device_settings() const { return settings_.device; }
  size_t cache_size() const { return settings_.cache_size; }
  Activity& activity() { return activity_; }
  Admission::Ticket& ticket() { return ticket_; }

  // Returns work(). If the GPU fails it under device = auto, runs it again on the CPU, so `work`
  // must make its own processors and have no other effect.
  template <class Work>
  auto compute(const Work& work) {
    call_.begin_phase("computing");
    try {
      return work();
    } catch (const Error& error) {
      if (!device_.fall_back(error)) throw;
    }
    call_.reset_report();
    return work();
  }

  // The work of all jobs so far.
  WorkReport report() const;
  // Adds work that another task has done for this one, in a shared pass.
  void adopt(const WorkReport& report);

  // Pins an input that this task has made, until the task ends.
  InputId pin(std::shared_ptr<const Input> input);
  // Pins a resident input, which then counts against this call's memory limit too.
  InputId pin(const std::shared_ptr<const Resident>& resident);
  // Pins `input` in place of the input `id`.
  void replace(InputId id, std::shared_ptr<const Input> input);
  const std::shared_ptr<const Input>& pinned(InputId id) const;

  template <class T>
  const T& input(InputId id) const {
    const auto* typed = dynamic_cast<const T*>(pinned(id).get());
    require(typed != nullptr);
    return *typed;
  }

  // Other calls wait for the input that this one reads, until the claim is set to null.
  void set_claim(std::shared_ptr<ReadClaims::Claim> claim) { claim_ = std::move(claim); }

  // Makes a builder if there is none. T is InputBuilder, which this layer does not know.
  template <class T>
  std::shared_ptr<T> builder() {
    if (!builder_) builder_ = std::make_shared<T>();
    return std::static_pointer_cast<T>(builder_);
  }

  template <class T>
  std::shared_ptr<T> take_builder() {
    std::shared_ptr<T> taken = builder<T>();
    std::exchange(builder_, nullptr)->close();
    return taken;
  }

 private:
  // At the call's own limit, what is derived from its inputs is evicted.
  bool evict_one(Location location, Demand demand) override;
  bool preempt_others(Location location) override { return ticket_.preempt_others(location); }

  Session& session_;
  Call& call_;
  TaskSettings settings_;
  Activity activity_;
  Admission::Ticket ticket_;
  DeviceChoice device_;
  WorkReport adopted_;
  std::mutex inputs_mutex_;  // for changing them, and for other threads
  std::vector<std::shared_ptr<const Input>> inputs_;
  size_t borrowed_bytes_ = 0;
  std::shared_ptr<ReadClaims::Claim> claim_;
  std::shared_ptr<Builder> builder_;
};

}  // namespace pgp::engine
