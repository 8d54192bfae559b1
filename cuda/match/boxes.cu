// Searching a BoxTree on the GPU. A warp walks the tree for each query, nearest boxes first, with a
// lane for each box of a node or row of a leaf.
#include "cuda/common/warp.cuh"
#include "cuda/match/scalar_math.cuh"
#include "cuda/match/selector.h"

namespace pgp::gpu::match {
namespace {

#include "core/match/terms-inl.h"
// The scores need the terms.
#include "core/match/box_scores-inl.h"

static_assert(Boxes::kLanes == kWarpSize && kMostBoxNeighbours <= kWarpSize);

// One query's list and cutoff. All lanes call every method, and hold the same values but for
// `lowest`.
struct WarpList {
  // NaN stands for no row.
  __device__ void add(float score, RowNumber row) {
    const unsigned passing = __ballot_sync(kFullWarp, score <= cutoff);
    if (score <= cutoff) {
      lists.put(query, listed + __popc(passing & ((1U << lane()) - 1)), {score, score, row});
    }
    listed += __popc(passing);
  }

  // Lowers the cutoff as CandidateLists will, and never further.
  __device__ void rank(float score, const Tolerance& tolerance, uint32_t k) {
    if (k > kWarpSize) return;
    const float kth_before = __shfl_sync(kFullWarp, lowest, k - 1);
    for (unsigned left = __ballot_sync(kFullWarp, score < kth_before); left != 0;
         left &= left - 1) {
      const float added = __shfl_sync(kFullWarp, score, __ffs(left) - 1);
      const float below = __shfl_up_sync(kFullWarp, lowest, 1);
      if (added < lowest) lowest = lane() == 0 ? added : fmaxf(added, below);
    }
    const float kth = __shfl_sync(kFullWarp, lowest, k - 1);
    if (kth < kth_before) {
      cutoff = fminf(cutoff, Tolerance::round_up_to_float(tolerance.cutoff_covering(kth, 0)));
    }
  }

  // Counts a step, and gives up a query that has taken too many by overflowing its list.
  __device__ bool may_step() {
    if (++steps > kMostGpuBoxSteps) listed = lists.capacity + 1;
    return listed <= lists.capacity;
  }

  ScoreLists lists;
  uint32_t query;
  float cutoff;
  float lowest = INFINITY;  // lane i has the i-th lowest score so far
  uint32_t listed = 0;
  uint32_t steps = 0;
};

// The lane of about the lowest score within the cutoff, or kWarpSize if there is none.
__device__ unsigned nearest_lane(float score, float cutoff) {
  unsigned key =
      score <= cutoff ? (__float_as_uint(score) & ~(kWarpSize - 1)) | lane() : UINT32_MAX;
  for (unsigned gap = kWarpSize / 2; gap > 0; gap /= 2) {
    key = min(key, __shfl_xor_sync(kFullWarp, key, gap));
  }
  return key == UINT32_MAX ? kWarpSize : key % kWarpSize;
}

template <Form kForm>
__global__ void walk_boxes(Boxes boxes, const float* points, const Tolerance* tolerances,
                           ScoreLists lists, uint32_t k) {
  const auto query = static_cast<uint32_t>(global_thread() / kWarpSize);
  if (query >= lists.queries || isnan(lists.cutoffs[query])) return;
  const float* point = points + size_t{query} * boxes.width;
  const auto load = [](const float* first) { return __ldg(first + lane()); };
  WarpList list{lists, query, lists.cutoffs[query]};
  for (uint32_t done = 0; done < boxes.outliers && list.may_step(); done += kWarpSize) {
    const bool exists = done + lane() < boxes.outliers;
    list.add(exists ? -INFINITY : NAN, exists ? boxes.rows[done + lane()] : 0);
  }

  // The nodes from the root down, with the score of the lane's box, or NaN once that is visited.
  uint32_t path[Boxes::kMostLevels];
  float scores[Boxes::kMostLevels];
  uint32_t levels = 0;
  const auto enter = [&](uint32_t node) {
    const float score = score_boxes<kForm>(boxes, node, point, 0.0F, load);
    path[levels] = node;
    scores[levels++] = lane() < boxes.nodes[node].size ? score : NAN;
  };
  enter(0);
  while (levels > 0 && list.listed <= lists.capacity) {
    const unsigned nearest = nearest_lane(scores[levels - 1], list.cutoff);
    if (nearest == kWarpSize) {
      --levels;
      continue;
    }
    if (lane() == nearest) scores[levels - 1] = NAN;
    const BoxChild child = boxes.nodes[path[levels - 1]].children[nearest];
    if (child.kind == BoxChild::Kind::kNode) {
      if (list.may_step()) enter(child.first);
      continue;
    }
    for (uint32_t done = 0; done < child.rows && list.may_step(); done += kWarpSize) {
      const bool exists = done + lane() < child.rows;
      const float any_score = score_rows<kForm>(boxes, child.first + done, point, 0.0F, load);
      const float score = exists ? any_score : NAN;
      list.rank(score, tolerances[query], k);
      list.add(score, score <= list.cutoff ? boxes.rows[child.first + done + lane()] : 0);
    }
  }
  if (lane() == 0) lists.counts[query] = list.listed;
}

struct DeviceBoxes : GpuCopy {
  DeviceBoxes(Call& call, const BoxTree& tree)
      : GpuCopy(call),
        boxes(tree.boxes()),
        nodes(call, std::span(boxes.nodes, tree.node_count())),
        corners(call, std::span(boxes.corners, boxes.lows(tree.node_count(), 0))),
        points(call, std::span(boxes.points, boxes.column(boxes.width))),
        rows(call, std::span(boxes.rows, boxes.count)) {
    boxes.nodes = nodes.data();
    boxes.corners = corners.data();
    boxes.points = points.data();
    boxes.rows = rows.data();
  }

  size_t gpu_bytes() const override {
    return nodes.bytes() + corners.bytes() + points.bytes() + rows.bytes();
  }

  Boxes boxes;
  DeviceBuffer<BoxNode> nodes;
  DeviceBuffer<float> corners;
  DeviceBuffer<float> points;
  DeviceBuffer<RowNumber> rows;
};

class BoxSelector : public Selector {
 public:
  // Every tree of one table and space has the same quantizer, so any kept copy suits `tree`.
  BoxSelector(Call& call, const Problem& problem, std::shared_ptr<const BoxTree> tree)
      : call_(call),
        form_(problem.space.form()),
        tree_(std::move(tree)),
        copy_(find_or_upload<DeviceBoxes>(
            call, problem.input->derived(), problem.space.signature(),
            [&] { return std::make_shared<DeviceBoxes>(call, *tree_); })) {}

  size_t bytes_per_query() const override {
    return copy_->boxes.width * sizeof(float) + sizeof(Tolerance);
  }

  // The queries are so short that the host's threads quantize them.
  void load_queries(const Problem& problem, std::span<const RowNumber> queries) override {
    const size_t width = copy_->boxes.width;
    const Quantizer quantizer = tree_->quantizer_for(problem.space);
    Buffer<float> points(queries.size() * width);
    Buffer<Tolerance> tolerances(queries.size());
    call_.parallel_ranges(queries.size(), 2048, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        tolerances[i] = quantizer.quantize_query<OneLane>(problem.queries, queries[i],
                                                          FloatStore{&points[i * width]});
      }
    });
    points_ = {call_, std::span<const float>(points)};
    tolerances_ = {call_, std::span<const Tolerance>(tolerances)};
  }

  void load_rows(const Rows& /*slice*/, size_t /*first_row*/) override {}
  bool has_table() const override { return true; }
  Calibration calibration() const override { return {tolerances_.data()}; }
  size_t tile_rows() const override { return copy_->boxes.count; }

  void compare(size_t /*first_tile*/, size_t /*end_tile*/,
               const CandidateLists& candidates) override {
    const auto kernel = with_box_form(form_, [](auto form) {
      constexpr Form kForm = decltype(form)::value;
      return &walk_boxes<kForm>;
    });
    launch(call_, kernel, grid_for(candidates.queries() * kWarpSize), copy_->boxes, points_.data(),
           tolerances_.data(), candidates.score_lists(), static_cast<uint32_t>(candidates.k()));
  }

 private:
  Call& call_;
  Form form_;
  std::shared_ptr<const BoxTree> tree_;
  std::shared_ptr<DeviceBoxes> copy_;
  DeviceBuffer<float> points_;
  DeviceBuffer<Tolerance> tolerances_;
};

}  // namespace

std::unique_ptr<Selector> make_box_selector(Call& call, const Problem& problem,
                                            std::shared_ptr<const BoxTree> tree) {
  return std::make_unique<BoxSelector>(call, problem, std::move(tree));
}

}  // namespace pgp::gpu::match
