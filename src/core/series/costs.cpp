#include "core/series/series_processor.h"

namespace pgp::series {

double bounding_seconds(const GpuProfile& gpu, const Pattern& pattern, double windows) {
  return windows * static_cast<double>(pattern.points.size()) * 10 / gpu.double_rate;
}

double warping_seconds(const GpuProfile& gpu, const Pattern& pattern, double windows) {
  if (pattern.band == 0) return 0;
  const size_t cells = pattern.points.size() * 2 * round_up(pattern.band + 1, 32);
  // Only a single channel is kept in registers.
  return windows * static_cast<double>(cells) * (pattern.channels > 1 ? 48 : 12) / gpu.double_rate;
}

double fresh_sum_seconds(const GpuProfile& gpu, double length) {
  return (2000 + 16 * length) / gpu.double_rate;
}

Cost cost_of(const Call& call, const Scan& scan) {
  // How much is abandoned depends on the data. These shares are between a random walk's and
  // noise's.
  constexpr double kShareSummed = 0.2;
  constexpr double kShareWarped = 0.01;
  const GpuProfile& gpu = call.gpu_profile();
  const Pattern& pattern = scan.pattern;
  const auto windows = static_cast<double>(scan.positions());
  const auto length = static_cast<double>(pattern.points.size());
  const double warped = pattern.band > 0 ? std::min(windows, 4096 + windows * kShareWarped) : 0;
  const double cells = length * static_cast<double>(2 * pattern.band + 1);
  const double bytes = windows * static_cast<double>(scan.bytes_per_position());
  const double rounds = 1 + std::max(0.0, std::log2(windows / 4096) / 2);
  const auto resident = static_cast<double>(scan.set.derived().bytes(Location::kGpu));
  return {.cpu = (windows * (1.5e-9 + kShareSummed * length * 8e-11) + warped * cells * 4e-10) /
                 call.threads(),
          .gpu = rounds * (pattern.band > 0 ? 20 * gpu.launch_seconds + 2e-7 * length
                                            : 12 * gpu.launch_seconds) +
                 bytes / gpu.memory_bandwidth +
                 kShareSummed * bounding_seconds(gpu, pattern, windows) +
                 warping_seconds(gpu, pattern, warped),
          .upload = gpu.upload_seconds(std::max(0.0, bytes - resident))};
}

Cost cost_of(const Call& call, const Join& join) {
  const GpuProfile& gpu = call.gpu_profile();
  const auto rows = static_cast<double>(join.rows.size());
  const auto columns = static_cast<double>(join.columns.size());
  const auto channels = static_cast<double>(join.rows.channels());
  const double steps = join.steps() * channels * (join.scale == Scale::kNone ? 1.8 : 1);
  const double restart_share = channels / std::min(rows, static_cast<double>(join.block_rows())) +
                               static_cast<double>(join.rows.restart_count()) / rows +
                               static_cast<double>(join.columns.restart_count()) / columns;
  const double fresh_sums = rows * channels + join.steps() * restart_share;
  const auto length = static_cast<double>(join.length);
  // A warp takes one tile, so a small matrix takes as long as its longest.
  const double longest_tile =
      kTileDiagonals * (3e-7 + length * 3e-9) +
      std::min({rows, columns, static_cast<double>(join.block_rows())}) * 3e-7;
  // Only a single channel is kept in registers.
  const double step_operations = channels > 1 ? 30 : 6;
  return {.cpu = (steps * 3e-10 + fresh_sums * (1e-8 + length * 1e-10)) / call.threads(),
          .gpu = 30 * gpu.launch_seconds + gpu.upload_seconds(static_cast<double>(join.bytes())) +
                 longest_tile * channels + steps * step_operations / gpu.double_rate +
                 fresh_sums * fresh_sum_seconds(gpu, length)};
}

}  // namespace pgp::series
