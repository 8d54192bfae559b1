// Screening centres on the tensor cores.
//
// The points' directions stay on the GPU. A batch of them is laid out in half precision, as the
// centres are. A warp then multiplies 32 points by 64 centres at a time, and each lane keeps the
// podium of one point, so only those leave the GPU.
#include <cuda_fp16.h>
#include <mma.h>

#include <optional>

#include "core/clusters/screening.h"
#include "cuda/common/warp.cuh"
#include "cuda/families.h"

namespace pgp::gpu::clusters {
namespace {

namespace wmma = nvcuda::wmma;
using pgp::match::RowNumber;

// An operand lies in squares of 16 vectors by 16 columns, vector after vector. The squares of the
// same vectors follow each other.
constexpr unsigned kSide = 16;
constexpr unsigned kSquare = kSide * kSide;
constexpr unsigned kPointSquares = kWarpSize / kSide;
constexpr unsigned kCentreSquares = 4;
constexpr unsigned kTileCentres = kCentreSquares * kSide;
constexpr unsigned kWarps = 4;

struct Vectors {
  const int16_t* values;
  const float* lengths;
  const RowNumber* chosen;  // null for all
  size_t count;
  size_t columns;

  __device__ size_t number_of(size_t i) const { return chosen != nullptr ? chosen[i] : i; }
};

// A warp writes each of `padded` vectors. The padding is zeros.
__global__ void lay_out(Vectors from, size_t padded, size_t steps, __half* operand) {
  const size_t vector = global_thread() / kWarpSize;
  if (vector >= padded) return;
  const size_t columns = vector < from.count ? from.columns : 0;
  const int16_t* values = from.values + (columns > 0 ? from.number_of(vector) * columns : 0);
  __half* own = operand + vector / kSide * steps * kSquare + vector % kSide * kSide;
  for (size_t column = lane(); column < steps * kSide; column += kWarpSize) {
    own[column / kSide * kSquare + column % kSide] =
        __float2half(column < columns ? static_cast<float>(values[column]) : 0.0F);
  }
}

struct ScreenArgs {
  Vectors points;
  const __half* point_operand;
  const __half* centre_operand;
  const CentreTerms* terms;
  size_t steps;
  size_t first_centre;  // a multiple of kTileCentres; if it is not 0, the podiums are continued
  size_t end_centre;
  float slack;
  Podium* podiums;
};

__global__ void __launch_bounds__(kWarps* kWarpSize) screen_tiles(ScreenArgs args) {
  // For each warp, centre after centre.
  __shared__ __align__(32) float all_products[kWarps][kTileCentres * kWarpSize];
  float* products = all_products[threadIdx.x / kWarpSize];
  const size_t point = global_thread();
  const size_t first_point = point - lane();
  if (first_point >= args.points.count) return;
  const bool has_point = point < args.points.count;
  const float length = has_point ? args.points.lengths[args.points.number_of(point)] : 0.0F;
  Podium podium;
  if (has_point && args.first_centre > 0) podium = args.podiums[point];

  const size_t stride = args.steps * kSquare;
  const __half* points = args.point_operand + first_point / kSide * stride;
  for (size_t first = args.first_centre; first < args.end_centre; first += kTileCentres) {
    const __half* centres = args.centre_operand + first / kSide * stride;
    wmma::fragment<wmma::accumulator, kSide, kSide, kSide, float> sums[kCentreSquares]
                                                                      [kPointSquares];
#pragma unroll
    for (unsigned i = 0; i < kCentreSquares * kPointSquares; ++i) {
      wmma::fill_fragment(sums[i / kPointSquares][i % kPointSquares], 0.0F);
    }
    for (size_t offset = 0; offset < stride; offset += kSquare) {
      wmma::fragment<wmma::matrix_b, kSide, kSide, kSide, __half, wmma::col_major>
          right[kPointSquares];
#pragma unroll
      for (unsigned j = 0; j < kPointSquares; ++j) {
        wmma::load_matrix_sync(right[j], points + j * stride + offset, kSide);
      }
#pragma unroll
      for (unsigned i = 0; i < kCentreSquares; ++i) {
        wmma::fragment<wmma::matrix_a, kSide, kSide, kSide, __half, wmma::row_major> left;
        wmma::load_matrix_sync(left, centres + i * stride + offset, kSide);
#pragma unroll
        for (unsigned j = 0; j < kPointSquares; ++j) {
          wmma::mma_sync(sums[i][j], left, right[j], sums[i][j]);
        }
      }
    }
#pragma unroll
    for (unsigned i = 0; i < kCentreSquares; ++i) {
#pragma unroll
      for (unsigned j = 0; j < kPointSquares; ++j) {
        wmma::store_matrix_sync(products + i * kSide * kWarpSize + j * kSide, sums[i][j], kWarpSize,
                                wmma::mem_row_major);
      }
    }
    __syncwarp();
    const size_t left_over = args.end_centre - first;
    const unsigned count = left_over < kTileCentres ? left_over : kTileCentres;
#pragma unroll 4
    for (unsigned i = 0; i < count; ++i) {
      const float product = products[i * kWarpSize + lane()];
      podium.offer(args.terms[first + i].score(product, args.slack, length),
                   static_cast<uint32_t>(first + i));
    }
    __syncwarp();
  }
  if (has_point) args.podiums[point] = podium;
}

struct DeviceDirections : GpuCopy {
  DeviceDirections(Call& call, const Directions& directions)
      : GpuCopy(call),
        values(call, std::span<const int16_t>(directions.values)),
        lengths(call, std::span<const float>(directions.lengths)),
        columns(directions.columns) {}

  Vectors vectors(const RowNumber* chosen, size_t count) const {
    return {values.data(), lengths.data(), chosen, count, columns};
  }
  size_t gpu_bytes() const override { return values.bytes() + lengths.bytes(); }

  DeviceBuffer<int16_t> values;
  DeviceBuffer<float> lengths;
  size_t columns;
};

// For points that do not fit the GPU all at once.
Directions some_of(Call& call, const Directions& all, std::span<const RowNumber> chosen) {
  Directions some;
  some.columns = all.columns;
  for (const RowNumber point : chosen) {
    call.check();
    some.values.append(std::span(all.of(point), all.columns));
    some.lengths.push_back(all.lengths[point]);
  }
  return some;
}

class ClusterProcessor : public Processor {
 public:
  explicit ClusterProcessor(Call& call) : call_(call), pacer_(call) {}

  Location location() const override { return Location::kGpu; }

  // Both sides are rounded to half precision, and each step of the sum is cut short.
  double product_error(size_t columns) const override {
    return 1.01 * (0x1p-10 + static_cast<double>(columns + 16) * 0x1p-22);
  }

  void screen(const Screening& screening, std::span<const RowNumber> chosen,
              std::span<Podium> podiums) override {
    const Directions& points = screening.points;
    if (!resident_) {
      resident_ = find_or_upload<DeviceDirections>(
          call_, screening.input->derived(), screening.variant, [&] {
            const bool fits = points.host_bytes() <= call_.available_for(workspace::kResidentCopy);
            return fits ? std::make_shared<DeviceDirections>(call_, points) : nullptr;
          });
    }
    const size_t steps = ceil_div(points.columns, kSide);
    const size_t centre_count = screening.centres.count();
    const DeviceBuffer<__half> centres = operand_of(
        DeviceDirections(call_, screening.centres).vectors(nullptr, centre_count), kTileCentres);
    const DeviceBuffer<CentreTerms> terms(call_, screening.terms);

    const size_t point_bytes = steps * kSide * sizeof(__half) + sizeof(Podium) + 8;
    const size_t batch = call_.available_for(workspace::kGpuScreenedPoints) / point_bytes + 1;
    const double pair_seconds = gpu_seconds_per_pair(call_.gpu_profile(), points.columns);
    for (size_t done = 0; done < chosen.size(); done += batch) {
      const auto part = chosen.subspan(done, std::min(batch, chosen.size() - done));
      DeviceBuffer<RowNumber> numbers;
      std::optional<DeviceDirections> slice;
      if (resident_) {
        numbers = DeviceBuffer<RowNumber>(call_, part);
      } else {
        slice.emplace(call_, some_of(call_, points, part));
      }
      const Vectors own = (resident_ ? *resident_ : *slice).vectors(numbers.data(), part.size());
      const DeviceBuffer<__half> operand = operand_of(own, kWarpSize);
      const DeviceBuffer<Podium> found(call_, part.size());
      // Fewer points do not fill the GPU, and take as long.
      const double centre_seconds = pair_seconds * std::max<double>(part.size(), 65536);
      pacer_.in_launches(centre_count, centre_seconds, kTileCentres, [&](size_t begin, size_t end) {
        launch(call_, screen_tiles, grid_for(part.size(), kWarps * kWarpSize),
               ScreenArgs{own, operand.data(), centres.data(), terms.data(), steps, begin, end,
                          screening.slack, found.data()});
      });
      found.download(call_, podiums.subspan(done, part.size()));
      call_.add_slices(1);
    }
  }

 private:
  // Pads the vectors to a multiple of `multiple`.
  DeviceBuffer<__half> operand_of(const Vectors& vectors, size_t multiple) {
    const size_t steps = ceil_div(vectors.columns, kSide);
    const size_t padded = round_up(vectors.count, multiple);
    DeviceBuffer<__half> operand(call_, padded * steps * kSide);
    launch(call_, lay_out, grid_for(padded * kWarpSize), vectors, padded, steps, operand.data());
    return operand;
  }

  Call& call_;
  Pacer pacer_;
  std::shared_ptr<DeviceDirections> resident_;
};

}  // namespace
}  // namespace pgp::gpu::clusters

std::unique_ptr<pgp::clusters::Processor> pgp::gpu::make_cluster_processor(Call& call) {
  return std::make_unique<clusters::ClusterProcessor>(call);
}
