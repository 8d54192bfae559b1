// Calls for tests: on a chosen device, with a memory limit, or cancelled on cue.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <exception>

#include "core/exec/call.h"
#include "core/exec/resources.h"
#include "core/memory/memory_budget.h"
#include "cuda/runtime/runtime.h"

namespace pgp::test {

enum class On { kCpu, kGpu };

// Those of every TestCall.
Resources& resources();
inline MemoryBudget& host_memory() { return *resources().host_memory; }
inline MemoryBudget& gpu_memory() { return *resources().gpu_memory; }

gpu::Runtime& gpu_runtime();

// Starts the GPU if there is one.
bool have_gpu();
bool is_gpu_required();

#define SKIP_WITHOUT_GPU()                                                        \
  if (!::pgp::test::have_gpu()) {                                                 \
    if (::pgp::test::is_gpu_required()) FAIL() << "no GPU, and REQUIRE_GPU is 1"; \
    GTEST_SKIP() << "no GPU";                                                     \
  }

struct Cancelled : std::exception {};

class TestHost : public Environment {
 public:
  explicit TestHost(On device) : device_(device) {}

  // Makes the poll after the next `polls` throw Cancelled.
  void cancel_after(uint64_t polls) { polls_left_ = polls; }

  void poll() override {
    if (polls_left_ == 0) throw Cancelled();
    --polls_left_;
  }
  bool chooses_gpu(const Cost& /*cost*/) override { return device_ == On::kGpu; }
  void warn(const std::string& message, const std::string& /*detail*/) override {
    ADD_FAILURE() << message;
  }

 private:
  On device_;
  uint64_t polls_left_ = UINT64_MAX;
};

// More threads than most test machines have cores, to shake out races.
inline constexpr Settings kTestSettings{.threads = 3};

class TestCall : private TestHost, public Call {
 public:
  explicit TestCall(On device = On::kCpu, const Settings& call_settings = kTestSettings)
      : TestHost(device), Call(test::resources(), call_settings, *this) {
    if (device == On::kGpu) gpu_runtime().start(*this, 0);
  }

  using TestHost::cancel_after;
};

// Allows `bytes` more than are in use, until the end of the scope.
class ScopedLimit : Immovable {
 public:
  ScopedLimit(MemoryBudget& budget, size_t bytes) : budget_(budget), before_(budget.limit()) {
    budget.set_limit(budget.used() + bytes);
  }
  ~ScopedLimit() { budget_.set_limit(before_); }

 private:
  MemoryBudget& budget_;
  size_t before_;
};

}  // namespace pgp::test
