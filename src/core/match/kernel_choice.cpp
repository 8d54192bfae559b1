#include "core/match/kernel_choice.h"

#include <algorithm>
#include <array>

#include "core/match/quantizer.h"

namespace pgp::match {
namespace {

// A kernel's time is fixed + rows * columns * per_value + pairs * (columns + extra) * per_term,
// with the queries rounded up to whole tiles. In seconds, measured on one core with AVX-512 and on
// an H200.
struct Speed {
  double fixed;
  double per_value;
  double per_term;
  double extra_columns;
  size_t query_tile;
  double logarithms;  // how much longer a term takes that needs one
  bool keeps_quantized_rows = false;
};

constexpr Speed kCpuScan{3e-6, 2.5e-10, 6e-11, 64, 1, 6};
constexpr Speed kCpuTiled{3e-5, 2e-9, 1.6e-11, 4, 12, 30};
constexpr Speed kGpuScan{1e-4, 2.5e-13, 7.8e-13, 4, 1, 1.4};
constexpr Speed kGpuTiled{1.1e-4, 8e-12, 8.4e-14, 4, 128, 3.7, true};
constexpr Speed kGpuTensor{1.35e-4, 8e-12, 5.6e-15, 16, 64, 1, true};

// The exact formula, with the cache misses of a row that was picked at random.
constexpr double kExactSecondsPerPair = 8e-8;
constexpr double kExactSecondsPerValue = 1e-9;
constexpr double kLogarithmSeconds = 8e-9;

// Beyond this the bound on the tensor cores' sums lets too many rows through.
constexpr size_t kWidestTensorRow = 16384;

double columns_of(const Problem& problem, Kernel kernel) {
  if (kernel == Kernel::kScan) return static_cast<double>(problem.table.value_bytes()) / 4;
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
  return problem.input != nullptr && problem.input->derived().bytes(Place::kGpu) > 0;
}

double seconds_of(const Problem& problem, Kernel kernel, const Speed& speed) {
  const auto rows = static_cast<double>(problem.table.count);
  const auto queries = static_cast<double>(round_up(problem.queries.count, speed.query_tile));
  const bool quantizes_logarithms = kernel != Kernel::kScan && problem.space.info().is_divergence;
  // A table that is searched again is likely to be searched often, and its quantizer is kept.
  const bool is_quantized_once = speed.keeps_quantized_rows && is_resident(problem);
  const double per_value = is_quantized_once ? 0 : speed.per_value * (quantizes_logarithms ? 4 : 1);
  const double row_overhead = kernel == Kernel::kScan ? 0 : 24;
  return speed.fixed + rows * (columns_of(problem, kernel) + row_overhead) * per_value +
         rows * queries * seconds_per_pair(problem, kernel, speed);
}

const Speed& cpu_speed(Kernel kernel) { return kernel == Kernel::kScan ? kCpuScan : kCpuTiled; }

const Speed& gpu_speed(Kernel kernel) {
  if (kernel == Kernel::kScan) return kGpuScan;
  return kernel == Kernel::kTiled ? kGpuTiled : kGpuTensor;
}

bool can_do(const Problem& problem, Kernel kernel) {
  if (kernel == Kernel::kScan) return problem.space.can_scan();
  if (kernel != Kernel::kTensor) return kernel == Kernel::kTiled;
  const Form form = problem.space.form();
  return (form == Form::kSquares || form == Form::kProduct) &&
         columns_of(problem, kernel) <= kWidestTensorRow;
}

Kernel fastest(const Problem& problem, std::initializer_list<Kernel> kernels,
               const Speed& (*speed_of)(Kernel)) {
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
  return fastest(problem, {Kernel::kScan, Kernel::kTiled}, cpu_speed);
}

Kernel choose_gpu_kernel(const Problem& problem, Kernel wanted) {
  // A passing slice has one query, and the other kernels fit themselves to a whole table.
  if (problem.input == nullptr) return Kernel::kScan;
  if (can_do(problem, wanted)) return wanted;
  return fastest(problem, {Kernel::kScan, Kernel::kTiled, Kernel::kTensor}, gpu_speed);
}

double gpu_seconds_per_pair(const Problem& problem, Kernel kernel) {
  return seconds_per_pair(problem, kernel, gpu_speed(kernel));
}

Cost estimate_cost(const Problem& problem, unsigned threads) {
  const Rows& table = problem.table;
  const auto queries = static_cast<double>(problem.queries.count);
  const auto rows = static_cast<double>(table.count);
  const bool has_radius = problem.goal.max_distance < kInfinity;
  const auto kept = static_cast<double>(has_radius ? std::min<size_t>(problem.most_neighbours(), 16)
                                                   : problem.most_neighbours());
  const double per_value =
      problem.space.info().is_divergence ? kLogarithmSeconds : kExactSecondsPerValue;
  const double exact = queries * kept * (kExactSecondsPerPair + table.width * per_value);

  // The CPU measures a row exactly whenever it is among the best so far.
  const Kernel on_cpu = choose_cpu_kernel(problem);
  const double cpu = seconds_of(problem, on_cpu, cpu_speed(on_cpu)) +
                     exact * (1 + std::log(std::max(1.0, rows / std::max(kept, 1.0))));
  // Little work does not wake the threads, and a scan is soon limited by the memory's bandwidth.
  const auto shared = [&](double seconds, double most_threads) {
    return std::min(seconds, 2e-4 + seconds / std::min<double>(threads, most_threads));
  };

  const Kernel on_gpu = choose_gpu_kernel(problem, Kernel::kAuto);
  return {.cpu = shared(cpu, on_cpu == Kernel::kScan ? 12 : threads),
          .gpu = seconds_of(problem, on_gpu, gpu_speed(on_gpu)) + shared(1.2 * exact, threads) +
                 upload_seconds(problem.queries.count * problem.queries.row_bytes()),
          .upload = is_resident(problem) ? 0 : upload_seconds(table.count * table.row_bytes())};
}

}  // namespace pgp::match
