// Embeds queries and rows on the GPU, for the tiled and the tensor kernel.
#include <cuda_fp16.h>

#include "cuda/launch.cuh"
#include "cuda/match/filter.h"
#include "cuda/match/operands.h"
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
__global__ void embed_queries(match::Embedding embedding, match::Rows queries, OperandStore store,
                              match::Tolerance* tolerances) {
  store.member = global_thread() / kWarpSize;
  if (store.member >= queries.count) return;
  const match::Tolerance tolerance = embedding.embed_query<WarpLanes>(queries, store.member, store);
  if (WarpLanes::index() == 0) tolerances[store.member] = tolerance;
}

struct RowOutputs {
  float* biases;
  match::RowNumber* row_numbers;
  float* reach;
};

// A warp for each place in whole tiles.
__global__ void embed_rows(match::Embedding embedding, match::Rows slice, match::Shuffle order,
                           uint32_t first_row, OperandStore store, RowOutputs outputs) {
  const size_t place = store.member = global_thread() / kWarpSize;
  const size_t row = order[place];
  match::EmbeddedRow embedded{NAN, 0};
  if (place < slice.count) embedded = embedding.embed_row<WarpLanes>(slice, row, store);
  if (WarpLanes::index() != 0) return;
  outputs.biases[place] = embedded.bias;
  outputs.row_numbers[place] = first_row + row;
  // Floats that are not negative are in the order of their bits.
  if (embedded.reach > __ldcg(outputs.reach)) {
    atomicMax(reinterpret_cast<uint32_t*>(outputs.reach), __float_as_uint(embedded.reach));
  }
}

class EmbeddedFilter : public Filter {
 public:
  EmbeddedFilter(Call& call, const match::Problem& problem, match::Arithmetic arithmetic)
      : call_(call), raw_query_bytes_(problem.queries.row_bytes()), reach_(1) {
    const match::EmbeddingPlan plan(call, problem.space, problem.table, arithmetic);
    fits_ = {call, problem.space.columns()};
    centre_ = {call, plan.centre()};
    nominals_ = {call, plan.nominals()};
    embedding_ = plan.embedding();
    embedding_.transform.columns = fits_.data();
    embedding_.centre = centre_.data();
    embedding_.nominals = nominals_.data();
    columns_ = round_up(embedding_.width, embedding_.is_half() ? TensorLayout::kColumnMultiple : 1);
    reach_.fill_bytes(0);
  }

  size_t bytes_per_query() const override {
    return member_bytes() + raw_query_bytes_ + sizeof(match::Tolerance);
  }
  size_t bytes_per_row() const override { return member_bytes() + 8; }

  void load_queries(const match::Problem& problem,
                    std::span<const match::RowNumber> queries) override {
    const DeviceRows raw(call_, problem.queries, queries);
    tolerances_.ensure(queries.size());
    launch(embed_queries, grid_for(queries.size() * kWarpSize), embedding_, raw.rows(),
           cleared(queries_, queries.size(), Side::kQuery), tolerances_.data());
  }

  void load_rows(const match::Rows& slice, size_t first_row) override {
    const size_t places = round_up(slice.count, tile_rows());
    biases_.ensure(places + tile_rows());
    row_numbers_.ensure(places);
    launch(embed_rows, grid_for(places * kWarpSize), embedding_, slice, match::Shuffle(slice.count),
           static_cast<uint32_t>(first_row), cleared(rows_, slice.count, Side::kRow),
           RowOutputs{biases_.data(), row_numbers_.data(), reach_.data()});
  }

  Calibration calibration() const override { return {tolerances_.data(), reach_.data()}; }
  size_t tile_rows() const override {
    return embedding_.is_half() ? TensorLayout::kTile : TiledLayout::kTile;
  }

  void compare(size_t first_tile, size_t end_tile, const Lists& lists) override {
    const Operands operands{queries_.data(), rows_.data(), biases_.data(), row_numbers_.data(),
                            columns_};
    if (embedding_.is_half()) {
      compare_on_tensor_cores(operands, first_tile, end_tile, lists);
    } else {
      compare_in_tiles(embedding_, operands, first_tile, end_tile, lists);
    }
  }

 private:
  size_t member_bytes() const { return size_t{columns_} * (embedding_.is_half() ? 2 : 4); }

  OperandStore cleared(DeviceBuffer<std::byte>& operand, size_t members, Side side) const {
    constexpr size_t kLoadedAhead = TiledLayout::kTile * TiledLayout::kColumnsAhead * sizeof(float);
    const size_t bytes = round_up(members, tile_rows()) * member_bytes() + kLoadedAhead;
    operand.ensure(bytes);
    operand.fill_bytes(0, bytes);
    return {operand.data(), columns_, embedding_.is_half(), side};
  }

  Call& call_;
  size_t raw_query_bytes_;
  match::Embedding embedding_;
  uint32_t columns_;
  DeviceBuffer<match::ColumnFit> fits_;
  DeviceBuffer<double> centre_;
  DeviceBuffer<match::NominalFit> nominals_;
  DeviceBuffer<std::byte> queries_;
  DeviceBuffer<match::Tolerance> tolerances_;
  DeviceBuffer<std::byte> rows_;
  DeviceBuffer<float> biases_;
  DeviceBuffer<match::RowNumber> row_numbers_;
  DeviceBuffer<float> reach_;  // of all the slices so far
};

}  // namespace

std::unique_ptr<Filter> make_embedded_filter(Call& call, const match::Problem& problem,
                                             match::Arithmetic arithmetic) {
  return std::make_unique<EmbeddedFilter>(call, problem, arithmetic);
}

}  // namespace pgp::gpu::matching
