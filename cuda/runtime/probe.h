#pragma once

namespace pgp::gpu {

// Whether this build's kernels can run on the current device.
bool has_code_for_current_device();

// Runs a kernel that dies, for Fault::kGpuTrap.
void launch_trap();

}  // namespace pgp::gpu
