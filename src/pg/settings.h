// The pg_patterns.* settings.
#pragma once

#include <cstddef>

#include "core/call.h"

namespace pgp::pg {

enum class DeviceSetting { kAuto, kGpu, kCpu };
enum class MatchKernelSetting { kAuto, kScan, kTiled, kTensor };
enum class ItemsetKernelSetting { kAuto, kTransactionWise, kCandidateWise, kTensor };
enum class EpisodeKernelSetting {
  kAuto,
  kThread,
  kThreadBuffered,
  kBlock,
  kBlockBuffered,
  kIndexed
};

void define_settings();

DeviceSetting device_setting();
int cuda_device_setting();
size_t memory_limit_setting();
size_t gpu_memory_limit_setting();
size_t cache_size_setting();
MatchKernelSetting match_kernel_setting();
ItemsetKernelSetting itemset_kernel_setting();
EpisodeKernelSetting episode_kernel_setting();
unsigned episode_block_size_setting();
bool progress_setting();

// For a call that starts now.
void arm_fault_setting();
Settings call_settings();

}  // namespace pgp::pg
