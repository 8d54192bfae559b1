// The pg_patterns.* settings.
#pragma once

#include <cstddef>

#include "core/exec/call.h"
#include "engine/run/device_choice.h"

namespace pgp::pg {

void define_settings();

engine::DeviceSettings device_settings();
size_t memory_limit_setting();
size_t cache_size_setting();
uint64_t max_proposals_setting();
bool progress_setting();

// For a call that starts now.
void arm_fault_setting(FaultPlan& plan);
Settings call_settings();

}  // namespace pgp::pg
