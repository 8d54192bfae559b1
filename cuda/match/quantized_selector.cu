// Quantizes queries and rows on the GPU, for the tiled and the tensor kernel.
#include <cuda_fp16.h>

#include "cuda/common/launch.cuh"
#include "cuda/match/operands.h"
#include "cuda/match/selector.h"
#include "cuda/match/table_feed.h"

namespace pgp::gpu::matching {
namespace {

using match::Side;

struct WarpLanes {
  static constexpr uint32_t kCount = kWarpSize;
  __device__ static uint32_t index() { return threadIdx.x % kWarpSize; }
  __device__ static double sum(double value) {
    for (unsigned distance = kWarpSize / 2; distance > 0; distance /= 2) {
      value += __shfl_xor_sync(kFullWarp, value, distance);
    }
    return value;
  }
};

struct OperandStore {
  void* operand;
  uint32_t columns;
  bool is_half;
  Side side;
  size_t member = 0;

  __device__ double operator()(uint32_t column, double value) const {
    if (!is_half) {
      return static_cast<float*>(operand)[TiledLayout::place(member, column, columns)] =
                 static_cast<float>(value);
    }
    const __half rounded = __double2half(value);
    static_cast<__half*>(operand)[TensorLayout::place(member, column, columns, side)] = rounded;
    return __half2float(rounded);
  }
};

// A warp for each query.
__global__ void quantize_queries(match::Quantizer quantizer, match::Rows queries,
                                 OperandStore store, match::Tolerance* tolerances) {
  store.member = global_thread() / kWarpSize;
  if (store.member >= queries.count) return;
  const match::Tolerance tolerance =
      quantizer.quantize_query<WarpLanes>(queries, store.member, store);
  if (WarpLanes::index() == 0) tolerances[store.member] = tolerance;
}

struct RowOutputs {
  float* biases;
  match::RowNumber* row_numbers;
  float* max_norm;
};

// A warp for each place in whole tiles.
__global__ void quantize_rows(match::Quantizer quantizer, match::Rows slice, match::Shuffle order,
                              uint32_t first_row, OperandStore store, RowOutputs outputs) {
  const size_t place = store.member = global_thread() / kWarpSize;
  const size_t row = order[place];
  match::QuantizedRow quantized{NAN, 0};
  if (place < slice.count) quantized = quantizer.quantize_row<WarpLanes>(slice, row, store);
  if (WarpLanes::index() != 0) return;
  outputs.biases[place] = quantized.bias;
  outputs.row_numbers[place] = first_row + row;
  // Floats that are not negative are in the order of their bits.
  if (quantized.max_norm > __ldcg(outputs.max_norm)) {
    atomicMax(reinterpret_cast<uint32_t*>(outputs.max_norm), __float_as_uint(quantized.max_norm));
  }
}

// An quantizer, and the rows of the latest slice in it.
struct QuantizedRows : Derived {
  QuantizedRows(Call& call, const match::Problem& problem, match::Arithmetic arithmetic)
      : signature(problem.space.signature()), max_norm(1) {
    const match::QuantizerPlan plan(call, problem.space, problem.table, arithmetic);
    fits = {call, problem.space.columns()};
    centre = {call, plan.centre()};
    nominals = {call, plan.nominals()};
    quantizer = plan.quantizer();
    quantizer.transform.columns = fits.data();
    quantizer.centre = centre.data();
    quantizer.nominals = nominals.data();
    columns = round_up(quantizer.width, quantizer.is_half() ? TensorLayout::kColumnMultiple : 1);
    max_norm.fill_bytes(0);
  }

  size_t bytes(Place place) const override {
    if (place != Place::kGpu) return 0;
    return fits.bytes() + centre.bytes() + nominals.bytes() + operand.bytes() + biases.bytes() +
           row_numbers.bytes() + max_norm.bytes();
  }

  std::string signature;
  match::Quantizer quantizer;
  uint32_t columns;
  DeviceBuffer<match::ColumnFit> fits;
  DeviceBuffer<double> centre;
  DeviceBuffer<match::NominalFit> nominals;
  DeviceBuffer<std::byte> operand;
  DeviceBuffer<float> biases;
  DeviceBuffer<match::RowNumber> row_numbers;
  DeviceBuffer<float> max_norm;  // of all the slices so far
  bool is_whole_table = false;
};

class QuantizedSelector : public Selector {
 public:
  QuantizedSelector(Call& call, const match::Problem& problem, match::Arithmetic arithmetic,
                    const Input* input)
      : call_(call),
        input_(input),
        is_half_(arithmetic == match::Arithmetic::kHalfProduct),
        table_rows_(problem.table.count),
        raw_query_bytes_(problem.queries.row_bytes()) {
    if (input != nullptr) rows_ = input->derived().find<QuantizedRows>(key());
    if (!rows_ || rows_->signature != problem.space.signature()) {
      rows_ = std::make_shared<QuantizedRows>(call, problem, arithmetic);
    }
  }

  size_t bytes_per_query() const override {
    return member_bytes() + raw_query_bytes_ + sizeof(match::Tolerance);
  }
  size_t bytes_per_row() const override { return member_bytes() + 8; }

  void load_queries(const match::Problem& problem,
                    std::span<const match::RowNumber> queries) override {
    const DeviceRows raw(call_, problem.queries, queries);
    tolerances_.ensure(queries.size());
    launch(quantize_queries, grid_for(queries.size() * kWarpSize), rows_->quantizer, raw.rows(),
           cleared(queries_, queries.size(), Side::kQuery), tolerances_.data());
  }

  void load_rows(const match::Rows& slice, size_t first_row) override {
    const size_t places = round_up(slice.count, tile_rows());
    rows_->biases.ensure(places + tile_rows());
    rows_->row_numbers.ensure(places);
    launch(quantize_rows, grid_for(places * kWarpSize), rows_->quantizer, slice,
           match::Shuffle(slice.count), static_cast<uint32_t>(first_row),
           cleared(rows_->operand, slice.count, Side::kRow),
           RowOutputs{rows_->biases.data(), rows_->row_numbers.data(), rows_->max_norm.data()});
    rows_->is_whole_table = input_ != nullptr && slice.count == table_rows_;
    if (rows_->is_whole_table) input_->derived().keep(rows_, key());
  }

  bool holds_table() const override { return rows_->is_whole_table; }
  Calibration calibration() const override { return {tolerances_.data(), rows_->max_norm.data()}; }
  size_t tile_rows() const override { return is_half_ ? TensorLayout::kTile : TiledLayout::kTile; }

  void compare(size_t first_tile, size_t end_tile, const Lists& lists) override {
    const Operands operands{queries_.data(), rows_->operand.data(), rows_->biases.data(),
                            rows_->row_numbers.data(), rows_->columns};
    if (is_half_) {
      compare_on_tensor_cores(operands, first_tile, end_tile, lists);
    } else {
      compare_in_tiles(rows_->quantizer, operands, first_tile, end_tile, lists);
    }
  }

 private:
  std::string_view key() const { return is_half_ ? "rows as halves" : "rows in tiles"; }
  size_t member_bytes() const { return size_t{rows_->columns} * (is_half_ ? 2 : 4); }

  OperandStore cleared(DeviceBuffer<std::byte>& operand, size_t members, Side side) const {
    constexpr size_t kLoadedAhead = TiledLayout::kTile * TiledLayout::kColumnsAhead * sizeof(float);
    const size_t bytes = round_up(members, tile_rows()) * member_bytes() + kLoadedAhead;
    operand.ensure(bytes);
    operand.fill_bytes(0, bytes);
    return {operand.data(), rows_->columns, is_half_, side};
  }

  Call& call_;
  const Input* input_;
  bool is_half_;
  size_t table_rows_;
  size_t raw_query_bytes_;
  std::shared_ptr<QuantizedRows> rows_;
  DeviceBuffer<std::byte> queries_;
  DeviceBuffer<match::Tolerance> tolerances_;
};

}  // namespace

std::unique_ptr<Selector> make_quantized_selector(Call& call, const match::Problem& problem,
                                                  match::Arithmetic arithmetic,
                                                  const Input* input) {
  return std::make_unique<QuantizedSelector>(call, problem, arithmetic, input);
}

}  // namespace pgp::gpu::matching
