// Quantizes queries and rows on the GPU, for the tiled and the tensor kernel.
#include <cuda_fp16.h>

#include "cuda/common/warp.cuh"
#include "cuda/match/selector.h"

namespace pgp::gpu::match {
namespace {

struct WarpLanes {
  static constexpr uint32_t kCount = kWarpSize;
  __device__ static uint32_t index() { return lane(); }
  __device__ static double sum(double value) { return warp_sum_for_all(value); }
};

struct OperandStore {
  void* operand;
  uint32_t columns;
  bool is_half;
  Side side;
  size_t member = 0;

  __device__ double operator()(uint32_t column, double value) const {
    if (!is_half) {
      return static_cast<float*>(operand)[TiledLayout::position(member, column, columns)] =
                 static_cast<float>(value);
    }
    const __half rounded = __double2half(value);
    static_cast<__half*>(operand)[TensorLayout::position(member, column, columns, side)] = rounded;
    return __half2float(rounded);
  }
};

// A warp quantizes each query.
__global__ void quantize_queries(Quantizer quantizer, Rows queries, OperandStore store,
                                 Tolerance* tolerances) {
  store.member = global_thread() / kWarpSize;
  if (store.member >= queries.count) return;
  const Tolerance tolerance = quantizer.quantize_query<WarpLanes>(queries, store.member, store);
  if (WarpLanes::index() == 0) tolerances[store.member] = tolerance;
}

struct RowOutputs {
  float* biases;
  RowNumber* row_numbers;
  float* max_norm;
};

// A warp quantizes each row, from `first_position` of the shuffled order on, in whole tiles.
__global__ void quantize_rows(Quantizer quantizer, Rows slice, Shuffle order, uint32_t first_row,
                              size_t first_position, OperandStore store, RowOutputs outputs) {
  const size_t position = store.member = first_position + global_thread() / kWarpSize;
  const size_t row = order[position];
  QuantizedRow quantized{NAN, 0};
  if (position < slice.count) quantized = quantizer.quantize_row<WarpLanes>(slice, row, store);
  if (WarpLanes::index() != 0) return;
  outputs.biases[position] = quantized.bias;
  outputs.row_numbers[position] = first_row + row;
  // Floats that are not negative are in the order of their bits.
  if (quantized.max_norm > __ldcg(outputs.max_norm)) {
    atomicMax(reinterpret_cast<uint32_t*>(outputs.max_norm), __float_as_uint(quantized.max_norm));
  }
}

Arithmetic arithmetic_of(Kernel kernel) {
  assert(kernel == Kernel::kTensor || kernel == Kernel::kTiled);
  return kernel == Kernel::kTensor ? Arithmetic::kHalfProduct : Arithmetic::kDirect;
}

// The shape of either side's operand.
struct Shape {
  Shape(const Problem& problem, Kernel kernel)
      : is_half(kernel == Kernel::kTensor),
        columns(
            round_up(QuantizerPlan::width_of(problem.space, problem.table, arithmetic_of(kernel)),
                     is_half ? TensorLayout::kColumnMultiple : 1)) {}

  size_t tile() const { return is_half ? TensorLayout::kTile : TiledLayout::kTile; }
  size_t member_bytes() const { return size_t{columns} * (is_half ? 2 : 4); }
  size_t row_bytes() const { return member_bytes() + sizeof(float) + sizeof(RowNumber); }

  // Makes `operand` all zeros, and large enough for `members`.
  OperandStore clear(Call& call, DeviceBuffer<std::byte>& operand, size_t members,
                     Side side) const {
    constexpr size_t kLoadedAhead = TiledLayout::kTile * TiledLayout::kColumnsAhead * sizeof(float);
    const size_t bytes = round_up(members, tile()) * member_bytes() + kLoadedAhead;
    operand.ensure(call, bytes);
    operand.zero(bytes);
    return {operand.data(), columns, is_half, side};
  }

  bool is_half;
  uint32_t columns;
};

// A quantizer, with the rows of a table or of its latest slice.
struct QuantizedRows : GpuCopy {
  QuantizedRows(Call& call, const Problem& problem, Kernel kernel)
      : GpuCopy(call),
        shape(problem, kernel),
        row_seconds(gpu_seconds_to_quantize_row(call.gpu_profile(), problem, kernel)),
        max_norm(call, 1) {
    const QuantizerPlan plan(call, problem.space, problem.table, arithmetic_of(kernel));
    fits = {call, problem.space.columns()};
    centre = {call, plan.centre()};
    nominals = {call, plan.nominals()};
    quantizer = plan.quantizer();
    quantizer.transform.columns = fits.data();
    quantizer.centre = centre.data();
    quantizer.nominals = nominals.data();
    max_norm.zero();
  }

  void load(Call& call, const Rows& slice, size_t first_row) {
    const size_t positions = round_up(slice.count, shape.tile());
    biases.ensure(call, positions + shape.tile());
    row_numbers.ensure(call, positions);
    const OperandStore store = shape.clear(call, operand, slice.count, Side::kRow);
    const Shuffle order(slice.count);
    Pacer(call).in_launches(positions, row_seconds, shape.tile(), [&](size_t begin, size_t end) {
      launch(call, quantize_rows, grid_for((end - begin) * kWarpSize), quantizer, slice, order,
             static_cast<uint32_t>(first_row), begin, store,
             RowOutputs{biases.data(), row_numbers.data(), max_norm.data()});
    });
  }

  size_t gpu_bytes() const override {
    return fits.bytes() + centre.bytes() + nominals.bytes() + operand.bytes() + biases.bytes() +
           row_numbers.bytes() + max_norm.bytes();
  }

  Shape shape;
  double row_seconds;
  Quantizer quantizer;
  DeviceBuffer<ColumnFit> fits;
  DeviceBuffer<double> centre;
  DeviceBuffer<NominalFit> nominals;
  DeviceBuffer<std::byte> operand;
  DeviceBuffer<float> biases;
  DeviceBuffer<RowNumber> row_numbers;
  DeviceBuffer<float> max_norm;  // of all the slices so far
};

// The quantized rows of a resident table, which stay with its input. Null if they do not fit.
std::shared_ptr<QuantizedRows> quantized_table(Call& call, const Problem& problem, Kernel kernel,
                                               const Rows& resident) {
  const auto make = [&]() -> std::shared_ptr<QuantizedRows> {
    const size_t bytes = resident.count * Shape(problem, kernel).row_bytes();
    if (bytes > call.available_for(workspace::kResidentCopy)) return nullptr;
    auto rows = std::make_shared<QuantizedRows>(call, problem, kernel);
    rows->load(call, resident, 0);
    return rows;
  };
  const std::string variant = concat(name_of(kernel), ' ', problem.space.signature());
  return find_or_upload<QuantizedRows>(call, problem.input->derived(), variant, make);
}

class QuantizedSelector : public Selector {
 public:
  QuantizedSelector(Call& call, const Problem& problem, Kernel kernel, const Rows* resident)
      : call_(call),
        raw_query_bytes_(problem.queries.row_bytes()),
        rows_(resident != nullptr ? quantized_table(call, problem, kernel, *resident) : nullptr),
        has_table_(rows_ != nullptr) {
    if (!rows_) rows_ = std::make_shared<QuantizedRows>(call, problem, kernel);
  }

  size_t bytes_per_query() const override {
    return rows_->shape.member_bytes() + raw_query_bytes_ + sizeof(Tolerance);
  }
  size_t bytes_per_row() const override { return rows_->shape.row_bytes(); }

  void load_queries(const Problem& problem, std::span<const RowNumber> queries) override {
    const DeviceRows raw(call_, problem.queries, queries);
    tolerances_.ensure(call_, queries.size());
    launch(call_, quantize_queries, grid_for(queries.size() * kWarpSize), rows_->quantizer,
           raw.rows(), rows_->shape.clear(call_, queries_, queries.size(), Side::kQuery),
           tolerances_.data());
  }

  void load_rows(const Rows& slice, size_t first_row) override {
    // Other calls may be reading a table's rows.
    assert(!has_table_);
    rows_->load(call_, slice, first_row);
  }

  bool has_table() const override { return has_table_; }
  Calibration calibration() const override { return {tolerances_.data(), rows_->max_norm.data()}; }
  size_t tile_rows() const override { return rows_->shape.tile(); }

  void compare(size_t first_tile, size_t end_tile, const CandidateLists& candidates) override {
    const ScoreLists lists = candidates.score_lists();
    const Operands operands{queries_.data(), rows_->operand.data(), rows_->biases.data(),
                            rows_->row_numbers.data(), rows_->shape.columns};
    if (!rows_->shape.is_half) {
      compare_in_tiles(call_, rows_->quantizer, operands, first_tile, end_tile, lists);
    } else if (suits_warpgroups(call_, operands, lists)) {
      compare_in_warpgroups(call_, operands, first_tile, end_tile, lists);
    } else {
      compare_on_tensor_cores(call_, operands, first_tile, end_tile, lists);
    }
  }

 private:
  Call& call_;
  size_t raw_query_bytes_;
  std::shared_ptr<QuantizedRows> rows_;
  bool has_table_;
  DeviceBuffer<std::byte> queries_;
  DeviceBuffer<Tolerance> tolerances_;
};

}  // namespace

std::unique_ptr<Selector> make_quantized_selector(Call& call, const Problem& problem, Kernel kernel,
                                                  const Rows* resident) {
  return std::make_unique<QuantizedSelector>(call, problem, kernel, resident);
}

}  // namespace pgp::gpu::match
