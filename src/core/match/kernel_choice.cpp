#include "core/match/search.h"

#include <algorithm>
#include <array>

#include "core/match/quantizer.h"

namespace pgp::match {
namespace {

// A kernel's time is fixed + rows * columns * per_value + pairs * (columns + extra) * per_term,
// with the queries rounded up to whole tiles. In seconds.
struct Speed {
  double fixed;
  double per_value;
  double per_term;
  double extra_columns;
  size_t query_tile;
  double logarithms;  // how much longer a term takes that needs one
  bool keeps_quantized_rows = false;
};

// Measured on one core with AVX-512.
constexpr Speed kCpuScan{3e-6, 2.5e-10, 6e-11, 64, 1, 6};
constexpr Speed kCpuTiled{3e-5, 2e-9, 1.6e-11, 4, 12, 30};

// For the two kernels of bits a column is 32 bits.
constexpr Speed kCpuBitScan{3e-6, 2.5e-10, 1.5e-10, 8, 1, 1};
constexpr Speed kCpuBitTiles{3e-5, 6e-10, 2e-11, 2, 4, 1};

Speed cpu_speed(const Problem& problem, Kernel kernel) {
  if (problem.table.is_packed) return kernel == Kernel::kScan ? kCpuBitScan : kCpuBitTiles;
  return kernel == Kernel::kScan ? kCpuScan : kCpuTiled;
}

// Each figure is a number of launches, bytes or operations, fitted to timings on an H200.
Speed gpu_speed(const GpuProfile& gpu, const Problem& problem, Kernel kernel) {
  const double launch = gpu.launch_seconds;
  const double byte = 1 / gpu.memory_bandwidth;
  if (problem.table.is_packed) {
    if (kernel == Kernel::kScan) return {25 * launch, 1.2 * byte, 3.75 * byte, 8, 1, 1};
    if (kernel == Kernel::kTiled) return {40 * launch, 8 * byte, 9 / gpu.scalar_rate, 1, 64, 1};
    return {40 * launch, 8 * byte, 5 / gpu.tensor_rate, 8, 64, 1};
  }
  if (kernel == Kernel::kScan) return {25 * launch, 1.2 * byte, 3.75 * byte, 4, 1, 1.4};
  if (kernel == Kernel::kTiled) {
    return {27 * launch, 38 * byte, 2.8 / gpu.scalar_rate, 4, 128, 3.7, true};
  }
  return {34 * launch, 38 * byte, 3 / gpu.tensor_rate, 16, 64, 1, true};
}

// The times of the exact formula, with the cache misses of a row that was picked at random.
constexpr double kExactSecondsPerPair = 8e-8;
constexpr double kExactSecondsPerValue = 1e-9;
constexpr double kLogarithmSeconds = 8e-9;

// Beyond this width the bound on the tensor cores' sums lets too many rows through.
constexpr size_t kWidestTensorRow = 16384;

double columns_of(const Problem& problem, Kernel kernel) {
  if (kernel == Kernel::kScan || problem.table.is_packed) {
    return static_cast<double>(problem.table.value_bytes()) / 4;
  }
  const Arithmetic arithmetic =
      kernel == Kernel::kTensor ? Arithmetic::kHalfProduct : Arithmetic::kDirect;
  return static_cast<double>(QuantizerPlan::width_of(problem.space, problem.table, arithmetic));
}

double seconds_per_pair(const Problem& problem, Kernel kernel, const Speed& speed) {
  const Form form = problem.space.form();
  const bool takes_logarithms = form == Form::kMixtureEntropy ||
                                (kernel == Kernel::kScan && problem.space.info().is_divergence);
  const double factor =
      takes_logarithms ? speed.logarithms : (problem.space.skips_missing() ? 2.5 : 1);
  return (columns_of(problem, kernel) * factor + speed.extra_columns) * speed.per_term;
}

bool is_resident(const Problem& problem) {
  return problem.input != nullptr && problem.input->derived().bytes(Location::kGpu) > 0;
}

// The time to read a row, or to quantize it.
double seconds_per_row(const Problem& problem, Kernel kernel, const Speed& speed) {
  if (kernel == Kernel::kScan) return columns_of(problem, kernel) * speed.per_value;
  const double logarithms = problem.space.info().is_divergence ? 4 : 1;
  return (columns_of(problem, kernel) + 24) * speed.per_value * logarithms;
}

double seconds_of(const Problem& problem, Kernel kernel, const Speed& speed) {
  const auto rows = static_cast<double>(problem.table.count);
  const auto queries = static_cast<double>(round_up(problem.queries.count, speed.query_tile));
  // A table that is searched again is likely to be searched often, and its quantized rows are kept.
  const bool is_quantized_once = speed.keeps_quantized_rows && is_resident(problem);
  return speed.fixed + rows * (is_quantized_once ? 0 : seconds_per_row(problem, kernel, speed)) +
         rows * queries * seconds_per_pair(problem, kernel, speed);
}

bool can_do(const Problem& problem, Kernel kernel) {
  if (problem.table.is_packed) return kernel != Kernel::kAuto;
  if (kernel == Kernel::kScan) return problem.space.can_scan();
  if (kernel != Kernel::kTensor) return kernel == Kernel::kTiled;
  const Form form = problem.space.form();
  return (form == Form::kSquares || form == Form::kProduct) &&
         columns_of(problem, kernel) <= kWidestTensorRow;
}

Kernel fastest(const Problem& problem, std::initializer_list<Kernel> kernels,
               FunctionRef<Speed(Kernel)> speed_of) {
  const auto seconds = [&](Kernel kernel) {
    return can_do(problem, kernel) ? seconds_of(problem, kernel, speed_of(kernel)) : kInfinity;
  };
  return std::min(kernels, [&](Kernel a, Kernel b) { return seconds(a) < seconds(b); });
}

}  // namespace

std::string_view name_of(Kernel kernel) {
  constexpr std::array<std::string_view, 4> kNames{"auto", "scan", "tiled", "tensor"};
  return kNames[static_cast<size_t>(kernel)];
}

Kernel choose_cpu_kernel(const Problem& problem) {
  return fastest(problem, {Kernel::kScan, Kernel::kTiled},
                 [&](Kernel kernel) { return cpu_speed(problem, kernel); });
}

Kernel choose_gpu_kernel(const GpuProfile& gpu, const Problem& problem, Kernel wanted) {
  // A streamed slice has one query, and the other kernels fit themselves to a whole table.
  if (problem.input == nullptr) return Kernel::kScan;
  const bool lacks_tensors = problem.table.is_packed && !gpu.has_bit_tensors;
  const Kernel best = lacks_tensors ? Kernel::kTiled : Kernel::kTensor;
  if (wanted <= best && can_do(problem, wanted)) return wanted;
  return fastest(problem, {Kernel::kScan, Kernel::kTiled, best},
                 [&](Kernel kernel) { return gpu_speed(gpu, problem, kernel); });
}

double gpu_seconds_per_pair(const GpuProfile& gpu, const Problem& problem, Kernel kernel) {
  return seconds_per_pair(problem, kernel, gpu_speed(gpu, problem, kernel));
}

double gpu_seconds(const GpuProfile& gpu, const Problem& problem, Kernel kernel) {
  return seconds_of(problem, kernel, gpu_speed(gpu, problem, kernel));
}

double gpu_seconds_to_quantize_row(const GpuProfile& gpu, const Problem& problem, Kernel kernel) {
  return seconds_per_row(problem, kernel, gpu_speed(gpu, problem, kernel));
}

Cost estimate_cost(const Call& call, const Problem& problem) {
  const unsigned threads = call.threads();
  const GpuProfile& gpu = call.gpu_profile();
  const Rows& table = problem.table;
  const auto queries = static_cast<double>(problem.queries.count);
  const auto rows = static_cast<double>(table.count);
  const bool has_radius = problem.goal.max_distance < kInfinity;
  const auto kept = static_cast<double>(has_radius ? std::min<size_t>(problem.most_neighbours(), 16)
                                                   : problem.most_neighbours());
  const double per_value =
      problem.space.info().is_divergence ? kLogarithmSeconds : kExactSecondsPerValue;
  const double values = table.is_packed ? columns_of(problem, Kernel::kScan) : table.width;
  const double exact = queries * kept * (kExactSecondsPerPair + values * per_value);

  // The CPU measures a row exactly whenever it is among the best so far.
  const Kernel on_cpu = choose_cpu_kernel(problem);
  const double cpu = seconds_of(problem, on_cpu, cpu_speed(problem, on_cpu)) +
                     exact * (1 + std::log(std::max(1.0, rows / std::max(kept, 1.0))));
  // Little work does not wake the threads, and a scan is soon limited by the memory's bandwidth.
  const auto shared = [&](double seconds, double most_threads) {
    return std::min(seconds, 2e-4 + seconds / std::min<double>(threads, most_threads));
  };

  const Kernel on_gpu = choose_gpu_kernel(gpu, problem, Kernel::kAuto);
  return {.cpu = shared(cpu, on_cpu == Kernel::kScan ? 12 : threads),
          .gpu = gpu_seconds(gpu, problem, on_gpu) + shared(1.2 * exact, threads) +
                 gpu.upload_seconds(problem.queries.count * problem.queries.row_bytes()),
          .upload = is_resident(problem) ? 0 : gpu.upload_seconds(table.count * table.row_bytes())};
}

}  // namespace pgp::match
