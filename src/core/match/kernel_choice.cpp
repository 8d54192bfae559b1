#include "core/match/kernel_choice.h"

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

// How many rows lie within a radius is not known.
double expected_neighbours(const Problem& problem) {
  const bool has_radius = problem.goal.max_distance < kInfinity;
  return static_cast<double>(std::min(problem.most_neighbours(), has_radius ? 16 : SIZE_MAX));
}

double seconds_per_offer(const Problem& problem) {
  const Rows& table = problem.table;
  const double per_value =
      problem.space.info().is_divergence ? kLogarithmSeconds : kExactSecondsPerValue;
  return kExactSecondsPerPair +
         per_value * (table.is_packed ? columns_of(problem, Kernel::kScan) : table.width);
}

double exact_seconds(const Problem& problem) {
  return static_cast<double>(problem.queries.count) * expected_neighbours(problem) *
         seconds_per_offer(problem);
}

// The CPU's scan and tiles measure a row exactly whenever it is among the best so far.
double cpu_seconds_without_boxes(const Problem& problem, Kernel kernel) {
  const double rows_for_each =
      static_cast<double>(problem.table.count) / std::max(expected_neighbours(problem), 1.0);
  return seconds_of(problem, kernel, cpu_speed(problem, kernel)) +
         exact_seconds(problem) * (1 + std::log(std::max(1.0, rows_for_each)));
}

// Little work does not wake the threads.
double on_threads(double seconds, double threads) {
  return std::min(seconds, 2e-4 + seconds / threads);
}

// The searches of a resident table since it last had a tree.
struct SearchCount : Derived {
  std::atomic<size_t> searches = 0;
};

// One core's time to make the tree. A table is expected to be searched as often again as it has
// been, so those searches share the time.
double seconds_for_tree(const Problem& problem) {
  if (BoxTree::is_kept(problem)) return 0;
  const auto earlier =
      problem.input != nullptr ? problem.input->derived().find<SearchCount>() : nullptr;
  const double seconds =
      2e-5 + static_cast<double>(problem.table.count) * (problem.table.width + 5) * 1e-8;
  return seconds / static_cast<double>(1 + (earlier ? earlier->searches.load() : 0));
}

// The nodes and leaves that a query visits among evenly spread rows, which are the hardest.
double expected_box_steps(const Problem& problem) {
  constexpr double kLeafRows = 22;
  const double width = problem.table.width;
  const double leaves = static_cast<double>(problem.table.count) / kLeafRows + 1;
  const double reach = 0.85 * std::pow(expected_neighbours(problem) / kLeafRows, 1 / width);
  return std::log(leaves) / 2.5 + 1.3 * std::min(leaves, std::pow(1 + reach, width));
}

double cpu_seconds_per_box_step(const Problem& problem) {
  return (1.5 * problem.table.width + 10) * 1e-9;
}

// The boxes know nothing of nominal features, which makes each neighbour cost several offers.
double cpu_seconds_with_boxes(const Problem& problem) {
  const double each = 2e-7 + expected_box_steps(problem) * cpu_seconds_per_box_step(problem);
  return seconds_for_tree(problem) + static_cast<double>(problem.queries.count) * each +
         exact_seconds(problem) * std::pow(3, std::min(problem.table.nominals, 20U));
}

// A warp waits for memory at each step, and the GPU runs some thousands of them.
double gpu_seconds_per_box_query(const GpuProfile& gpu, const Problem& problem) {
  return (expected_box_steps(problem) + 16) * (problem.table.width + 8) * 256 /
         gpu.memory_bandwidth;
}

// All that the GPU's way adds to the exact formula. With boxes the host also makes the tree, and
// quantizes and sends each query, which for the fewest columns takes as long as its own search.
double gpu_seconds_with_host(const Call& call, const Problem& problem, Kernel kernel) {
  const double seconds = gpu_seconds(call.gpu_profile(), problem, kernel);
  if (kernel != Kernel::kBoxes) return seconds;
  const auto queries = static_cast<double>(problem.queries.count);
  return seconds + queries * 1e-8 +
         on_threads(seconds_for_tree(problem) + queries * 2e-7, call.threads());
}

bool has_room_for_tree(const Call& call, const Problem& problem) {
  return BoxTree::can_serve(problem) &&
         (BoxTree::is_kept(problem) ||
          BoxTree::bytes_for(problem.table) <= call.available_for(workspace::kBoxTree));
}

bool can_gpu_use_boxes(const Call& call, const Problem& problem) {
  const Goal& goal = problem.goal;
  const bool is_radius_alone = goal.k >= problem.table.count && goal.max_distance < kInfinity;
  return problem.table.nominals == 0 && (goal.k < kMostBoxNeighbours || is_radius_alone) &&
         has_room_for_tree(call, problem) &&
         2 * BoxTree::bytes_for(problem.table) <= call.available_for(workspace::kResidentCopy);
}

// So few rows are read in a moment.
constexpr size_t kFewestRowsForTree = 1024;
// Fewer would leave most of a GPU's warps idle, and make too large a share of them a trial.
constexpr size_t kManyQueries = 1024;

// Says nothing of Kernel::kBoxes.
bool can_do(const Problem& problem, Kernel kernel) {
  if (problem.table.is_packed) return kernel != Kernel::kAuto && kernel != Kernel::kBoxes;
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
  constexpr std::array<std::string_view, 5> kNames{"auto", "scan", "tiled", "tensor", "boxes"};
  return kNames[static_cast<size_t>(kernel)];
}

Kernel choose_cpu_kernel_without_boxes(const Problem& problem) {
  return fastest(problem, {Kernel::kScan, Kernel::kTiled},
                 [&](Kernel kernel) { return cpu_speed(problem, kernel); });
}

Kernel choose_cpu_kernel(const Call& call, const Problem& problem, Kernel wanted) {
  if (wanted < Kernel::kTensor && can_do(problem, wanted)) return wanted;
  const Kernel plain = choose_cpu_kernel_without_boxes(problem);
  if (wanted != Kernel::kBoxes && problem.table.count < kFewestRowsForTree) return plain;
  if (!has_room_for_tree(call, problem)) return plain;
  const double seconds = cpu_seconds_without_boxes(problem, plain);
  // Real rows seldom fill all their dimensions. So a cheap tree is tried, and may then be given up.
  const bool is_worth_a_try =
      problem.queries.count >= kManyQueries && seconds_for_tree(problem) < seconds / 32;
  return wanted == Kernel::kBoxes || is_worth_a_try || cpu_seconds_with_boxes(problem) < seconds
             ? Kernel::kBoxes
             : plain;
}

Kernel choose_gpu_kernel(const Call& call, const Problem& problem, Kernel wanted) {
  // A streamed slice has one query, and the other kernels fit themselves to a whole table.
  if (problem.input == nullptr) return Kernel::kScan;
  const GpuProfile& gpu = call.gpu_profile();
  const bool lacks_tensors = problem.table.is_packed && !gpu.has_bit_tensors;
  const Kernel best = lacks_tensors ? Kernel::kTiled : Kernel::kTensor;
  if (wanted <= best && can_do(problem, wanted)) return wanted;
  const Kernel plain = fastest(problem, {Kernel::kScan, Kernel::kTiled, best},
                               [&](Kernel kernel) { return gpu_speed(gpu, problem, kernel); });
  if (wanted != Kernel::kBoxes && problem.table.count < kFewestRowsForTree) return plain;
  if (!can_gpu_use_boxes(call, problem)) return plain;
  const bool is_quicker =
      problem.queries.count >= kManyQueries &&
      expected_box_steps(problem) < kMostGpuBoxSteps / 4.0 &&
      gpu_seconds_with_host(call, problem, Kernel::kBoxes) < gpu_seconds(gpu, problem, plain);
  return wanted == Kernel::kBoxes || is_quicker ? Kernel::kBoxes : plain;
}

void note_search(Call& call, const Problem& problem, Kernel kernel) {
  if (problem.input == nullptr || problem.table.count < kFewestRowsForTree ||
      !BoxTree::can_serve(problem)) {
    return;
  }
  const auto count = problem.input->derived().find_or_make<SearchCount>(
      call, {}, [] { return std::make_shared<SearchCount>(); });
  count->searches = kernel == Kernel::kBoxes ? 0 : count->searches + 1;
}

// Near rows are offered to near queries one after another, and are then in the cache.
BoxPrices box_prices(const Problem& problem) {
  return {cpu_seconds_per_box_step(problem), seconds_per_offer(problem) / 2,
          cpu_seconds_without_boxes(problem, choose_cpu_kernel_without_boxes(problem))};
}

double gpu_seconds_per_pair(const GpuProfile& gpu, const Problem& problem, Kernel kernel) {
  if (kernel == Kernel::kBoxes) {
    return gpu_seconds_per_box_query(gpu, problem) / static_cast<double>(problem.table.count);
  }
  return seconds_per_pair(problem, kernel, gpu_speed(gpu, problem, kernel));
}

double gpu_seconds(const GpuProfile& gpu, const Problem& problem, Kernel kernel) {
  if (kernel == Kernel::kBoxes) {
    return 25 * gpu.launch_seconds +
           static_cast<double>(problem.queries.count) * gpu_seconds_per_box_query(gpu, problem);
  }
  return seconds_of(problem, kernel, gpu_speed(gpu, problem, kernel));
}

double gpu_seconds_to_quantize_row(const GpuProfile& gpu, const Problem& problem, Kernel kernel) {
  return seconds_per_row(problem, kernel, gpu_speed(gpu, problem, kernel));
}

Cost estimate_cost(const Call& call, const Problem& problem) {
  const unsigned threads = call.threads();
  const GpuProfile& gpu = call.gpu_profile();
  const Rows& table = problem.table;
  const Kernel on_cpu = choose_cpu_kernel(call, problem);
  const double cpu = on_cpu == Kernel::kBoxes
                         ? std::min(cpu_seconds_with_boxes(problem),
                                    cpu_seconds_without_boxes(problem, Kernel::kTiled))
                         : cpu_seconds_without_boxes(problem, on_cpu);
  // A scan is soon limited by the memory's bandwidth.
  return {.cpu = on_threads(cpu, on_cpu == Kernel::kScan ? std::min(threads, 12U) : threads),
          .gpu = gpu_seconds_with_host(call, problem, choose_gpu_kernel(call, problem)) +
                 on_threads(1.2 * exact_seconds(problem), threads) +
                 gpu.upload_seconds(problem.queries.count * problem.queries.row_bytes()),
          .upload = is_resident(problem) ? 0 : gpu.upload_seconds(table.count * table.row_bytes())};
}

}  // namespace pgp::match
