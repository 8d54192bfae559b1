// The pg_patterns.* settings.
#pragma once

#include <cstddef>

#include "core/exec/call.h"
#include "core/match/kernel_choice.h"
#include "cuda/episodes/processor.h"
#include "cuda/itemsets/processor.h"

namespace pgp::pg {

enum class DeviceSetting { kAuto, kGpu, kCpu };

void define_settings();

DeviceSetting device_setting();
int cuda_device_setting();
size_t memory_limit_setting();
size_t gpu_memory_limit_setting();
size_t cache_size_setting();
match::Kernel match_kernel_setting();
gpu::ItemsetKernel itemset_kernel_setting();
gpu::EpisodeTuning episode_tuning_setting();
uint64_t max_proposals_setting();
bool progress_setting();

// For a call that starts now.
void arm_fault_setting();
Settings call_settings();

}  // namespace pgp::pg
