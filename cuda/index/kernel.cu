#include "cuda/common/warp.cuh"
#include "cuda/index/kernel.h"
#include "cuda/match/scalar_math.cuh"

namespace pgp::gpu::index {
namespace {

using match::larger;
using match::magnitude;
using match::multiply_add;
using match::splat;
using match::square_root;

#include "core/index/scores-inl.h"

constexpr uint32_t kRows = PanelLayout::kRows;
static_assert(kRows == kWarpSize);

PGP_KERNEL_INLINE bool passes_filter(const ScoringArgs& args, const QueryHead& head,
                                     const std::byte* panel, uint32_t row) {
  for (uint32_t i = 0; i < head.conditions; ++i) {
    const Condition condition = args.conditions[head.first_condition + i];
    if (!condition.holds(args.ranges, PanelLayout::keys_of(panel, condition.column)[row])) {
      return false;
    }
  }
  return true;
}

// Calls visit(quad, word). Several loads are under way before the first is used.
template <class Visit>
PGP_KERNEL_INLINE void sweep(const int32_t* words, uint32_t quads, const Visit& visit) {
  constexpr uint32_t kAhead = 8;
#pragma unroll 1
  for (uint32_t begin = 0; begin < quads; begin += kAhead) {
    int32_t loaded[kAhead];
#pragma unroll
    for (uint32_t i = 0; i < kAhead; ++i) {
      loaded[i] = __ldg(words + min(begin + i, quads - 1) * kRows);
    }
#pragma unroll
    for (uint32_t i = 0; i < kAhead; ++i) {
      if (begin + i < quads) visit(begin + i, loaded[i]);
    }
  }
}

// The warp multiplies a panel with a group of queries on the tensor cores, 8 queries by 8 rows by
// 4 quads at a time, and gives each lane the products of its row. Those cores take bytes, so a
// query's 16-bit integers go in as their signed upper bytes and their unsigned lower ones.
PGP_KERNEL_INLINE void multiply_group(const PanelLayout& layout, const std::byte* panel,
                                      const int2* query_quads, float (&products)[kGroupQueries]) {
  static_assert(kGroupQueries == 8);
  constexpr uint32_t kStepQuads = 4;
  constexpr uint32_t kStepsAhead = 4;
  // In each step a lane brings one quad: that of query `member`, and that of the four rows from
  // 4 * member on. Each of the four goes into a product of its own.
  const uint32_t member = lane() / kStepQuads;
  const uint32_t own_quad = lane() % kStepQuads;
  const int4* rows = reinterpret_cast<const int4*>(layout.words(panel)) + member;
  uint32_t upper[4][2] = {};
  uint32_t lower[4][2] = {};
#pragma unroll 1
  for (uint32_t begin = 0; begin < layout.quads; begin += kStepsAhead * kStepQuads) {
    int4 words[kStepsAhead];
    int2 pairs[kStepsAhead];
#pragma unroll
    for (uint32_t i = 0; i < kStepsAhead; ++i) {
      const uint32_t quad = begin + i * kStepQuads + own_quad;
      const bool exists = quad < layout.quads;
      words[i] = exists ? __ldg(rows + quad * (kRows / 4)) : int4{};
      pairs[i] = exists ? __ldg(query_quads + quad * kGroupQueries + member) : int2{};
    }
#pragma unroll
    for (uint32_t i = 0; i < kStepsAhead; ++i) {
      const uint32_t upper_bytes = __byte_perm(pairs[i].x, pairs[i].y, 0x7531);
      const uint32_t lower_bytes = __byte_perm(pairs[i].x, pairs[i].y, 0x6420);
      const int32_t of_rows[4] = {words[i].x, words[i].y, words[i].z, words[i].w};
#pragma unroll
      for (uint32_t j = 0; j < 4; ++j) {
        asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
                     : "+r"(upper[j][0]), "+r"(upper[j][1])
                     : "r"(upper_bytes), "r"(of_rows[j]));
        asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
                     : "+r"(lower[j][0]), "+r"(lower[j][1])
                     : "r"(lower_bytes), "r"(of_rows[j]));
      }
    }
  }

  // A lane now has its query's products with 8 rows. The two sums may wrap, but their total fits.
  __shared__ int32_t of_warps[kTilePanels][kGroupQueries][kRows + 1];
  auto& of_queries = of_warps[threadIdx.x / kWarpSize];
#pragma unroll
  for (uint32_t i = 0; i < 8; ++i) {
    of_queries[member][8 * own_quad + i] =
        static_cast<int32_t>(256 * upper[i % 4][i / 4] + lower[i % 4][i / 4]);
  }
  __syncwarp();
#pragma unroll
  for (uint32_t i = 0; i < kGroupQueries; ++i) {
    products[i] = static_cast<float>(of_queries[i][lane()]);
  }
}

// A thread scores one row for one group of queries. The groups of one tile run together and share
// it in the cache.
template <match::Form kForm, uint32_t kQueries>
__global__ void __launch_bounds__(kTileRows)
    score_rows(ScoringArgs args, uint32_t first_tile, match::ScoreLists lists) {
  const uint32_t groups = (lists.queries + kQueries - 1) / kQueries;
  const uint32_t first_query = blockIdx.x % groups * kQueries;
  const size_t slot = args.tiles[first_tile + blockIdx.x / groups] * kTileRows + threadIdx.x;
  if (slot / kRows >= args.panel_count) return;
  const std::byte* panel = args.panels + slot / kRows * args.layout.bytes();
  const uint32_t row = slot % kRows;

  uint32_t passing = 0;
  for (uint32_t i = 0; i < kQueries && first_query + i < lists.queries; ++i) {
    passing |= (passes_filter(args, args.heads[first_query + i], panel, row) ? 1U : 0U) << i;
  }
  constexpr bool kNeedsWarp = is_integer_form(kForm) && kQueries > 1;
  if (kNeedsWarp ? __all_sync(kFullWarp, passing == 0) : passing == 0) return;

  const float scale = PanelLayout::scales(panel)[row];
  const float norm = PanelLayout::norms(panel)[row];
  const float error = PanelLayout::errors(panel)[row];
  const int32_t* words = args.layout.words(panel) + row;
  const size_t first_quad = size_t{first_query} * args.layout.quads;
  float sums[kQueries] = {};
  if constexpr (is_integer_form(kForm)) {
    const int2* query_quads = static_cast<const int2*>(args.quads) + first_quad;
    if constexpr (kQueries == 1) {
      int32_t product = 0;
      sweep(words, args.layout.quads, [&](uint32_t quad, int32_t word) {
        const int2 pairs = __ldg(query_quads + quad);
        product = __dp2a_hi(pairs.y, word, __dp2a_lo(pairs.x, word, product));
      });
      sums[0] = static_cast<float>(product);
    } else {
      multiply_group(args.layout, panel, query_quads, sums);
    }
  } else if constexpr (match::takes_bits(kForm)) {
    const int32_t* query_quads = static_cast<const int32_t*>(args.quads) + first_quad;
    int32_t common[kQueries] = {};
    sweep(words, args.layout.quads, [&](uint32_t quad, int32_t word) {
#pragma unroll
      for (uint32_t i = 0; i < kQueries; ++i) {
        common[i] += __popc(word & __ldg(query_quads + quad * kQueries + i));
      }
    });
#pragma unroll
    for (uint32_t i = 0; i < kQueries; ++i) sums[i] = static_cast<float>(common[i]);
  } else {
    const float4* query_quads = static_cast<const float4*>(args.quads) + first_quad;
    sweep(words, args.layout.quads, [&](uint32_t quad, int32_t word) {
      const auto value = [&](int byte) { return static_cast<int8_t>(word >> 8 * byte) * scale; };
      float4 centre{};
      if constexpr (kForm == match::Form::kMixtureEntropy) {
        centre = __ldg(reinterpret_cast<const float4*>(args.centre) + quad);
      }
#pragma unroll
      for (uint32_t i = 0; i < kQueries; ++i) {
        const float4 encoded = __ldg(query_quads + quad * kQueries + i);
        sums[i] = add_column<kForm>(sums[i], encoded.x, centre.x, value(0));
        sums[i] = add_column<kForm>(sums[i], encoded.y, centre.y, value(1));
        sums[i] = add_column<kForm>(sums[i], encoded.z, centre.z, value(2));
        sums[i] = add_column<kForm>(sums[i], encoded.w, centre.w, value(3));
      }
    });
  }

#pragma unroll
  for (uint32_t i = 0; i < kQueries; ++i) {
    if ((passing >> i & 1) == 0) continue;
    const uint32_t query = first_query + i;
    float score = score_of<kForm>(sums[i], args.heads[query].terms, scale, norm, error);
    // Counts tie so often that they would fill the lists. A fraction from the slot tells them
    // apart.
    if constexpr (kForm == match::Form::kDifferingBits) {
      score += static_cast<float>(static_cast<Slot>(slot) * 0x9e3779b9U) * 0x1p-33F;
    }
    if (!(score <= lists.cutoffs[query])) continue;
    // The lists would count -Infinity as the highest score.
    const float finite = fmaxf(score, 2 * EncodedQuery::kLowestScore);
    lists.put(query, lists.reserve(query, 1), {finite, finite, static_cast<Slot>(slot)});
  }
}

// A block copies each list; see gather_lists().
__global__ void gather(match::ScoreLists lists, uint32_t most_rows, Scored* gathered) {
  const uint32_t count = lists.counts[blockIdx.x];
  const match::Candidate* entries = lists.entries + size_t{blockIdx.x} * lists.capacity;
  Scored* own = gathered + size_t{blockIdx.x} * (1 + most_rows);
  if (threadIdx.x == 0) own[0] = {lists.cutoffs[blockIdx.x], count};
  for (uint32_t i = threadIdx.x; i < most_rows; i += blockDim.x) {
    own[1 + i] = i < count ? Scored{entries[i].score, entries[i].row} : Scored{};
  }
}

}  // namespace

void score_tiles(Call& call, match::Form form, const ScoringArgs& args, size_t first_tile,
                 size_t end_tile, const match::ScoreLists& lists) {
  const auto kernel = with_index_form(form, [&](auto form_constant) {
    constexpr match::Form kForm = decltype(form_constant)::value;
    return args.group_size == 1 ? &score_rows<kForm, 1> : &score_rows<kForm, kGroupQueries>;
  });
  const size_t blocks = (end_tile - first_tile) * ceil_div(lists.queries, args.group_size);
  launch(call, kernel, {dim3(blocks), dim3(kTileRows)}, args, static_cast<uint32_t>(first_tile),
         lists);
}

void gather_lists(Call& call, const match::ScoreLists& lists, uint32_t most_rows,
                  Scored* gathered) {
  assert(most_rows <= lists.capacity);
  launch(call, gather, {dim3(lists.queries), dim3(256)}, lists, most_rows, gathered);
}

}  // namespace pgp::gpu::index
