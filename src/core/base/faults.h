// Failures on cue, for the tests. In any other build none of this does anything.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/base/basics.h"

namespace pgp {

enum class Fault : int32_t {
  kNone,
  kHostMemory,          // the system refuses an allocation
  kThread,              // or a thread
  kEngineMemory,        // the system refuses an allocation in the engine
  kEngineCrash,         // the engine dies
  kEveryEngineCrashes,  // and so does the next
  kGpuMemory,           // the GPU is full
  kGpuCall,             // a CUDA call fails
  kGpuTrap,             // a kernel dies, and takes the context with it
};

bool faults_are_built();

// What is to fail in one call: the opportunity for `fault` that takes `countdown` to 0.
struct FaultPlan {
  std::atomic<Fault> fault = Fault::kNone;
  std::atomic<int32_t> countdown = 0;

  bool has_struck() const { return fault != Fault::kNone && countdown <= 0; }
};

// Puts this thread under a plan until the end of the scope.
class FaultScope : Immovable {
 public:
  explicit FaultScope(FaultPlan& plan);
  ~FaultScope();

 private:
  FaultPlan* outer_;
};

Fault armed_fault();

// Marks an opportunity for `fault`, and returns whether to fail.
bool fault_strikes(Fault fault);

}  // namespace pgp
