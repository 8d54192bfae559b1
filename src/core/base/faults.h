// Failures on cue, for the tests. In any other build none of this does anything.
#pragma once

namespace pgp {

enum class Fault {
  kNone,
  kHostMemory,  // the system refuses an allocation
  kThread,      // or a thread
  kGpuMemory,   // the GPU is full
  kGpuCall,     // a CUDA call fails
  kGpuTrap,     // a kernel dies, and takes the context with it
};

bool faults_are_built();
// Makes the `nth` chance for `fault` from now on fail.
void arm_fault(Fault fault, int nth);
Fault armed_fault();
// Marks a chance for `fault`, and returns whether to fail.
bool fault_strikes(Fault fault);

}  // namespace pgp
