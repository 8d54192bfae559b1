// The pg_patterns.* settings.
#pragma once

#include <cstddef>

#include "core/exec/call.h"
#include "engine/jobs/messages.h"
#include "engine/run/device_choice.h"

namespace pgp::pg {

void define_settings();

// Whether calls are to run in a private engine.
bool engine_is_local();
engine::Limits engine_limits();
engine::DeviceSettings device_settings();
size_t memory_limit_setting();
size_t cache_size_setting();
uint64_t max_proposals_setting();
bool progress_setting();

// The settings of a call that starts now.
Fault fault_setting();
int32_t fault_at_setting();
Settings call_settings();

}  // namespace pgp::pg
