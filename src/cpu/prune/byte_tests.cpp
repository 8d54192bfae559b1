#include "cpu/prune/byte_tests.h"

#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "cpu/dispatch.h"
#include "cpu/match/targets.h"

#define HWY_TARGET_INCLUDE "cpu/prune/byte_tests.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::prune::HWY_NAMESPACE {

using namespace cpu::match::HWY_NAMESPACE;

constexpr size_t kRows = PanelLayout::kRows;
using Floats = hn::CappedTag<float, kRows / 2>;
using Words = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
using WordVector = hn::Vec<Words>;
constexpr size_t kLanes = hn::MaxLanes(Floats());
// The kernels ask for a panel's words this far ahead, since a run does not fit the nearest cache.
constexpr size_t kWordsAhead = 1024;

// What a LinearTest needs of a vector of a panel's rows.
class TestedRows {
 public:
  HWY_INLINE TestedRows(const ByteGroup& group, const std::byte* panel, size_t first)
      : scale_(hn::Load(Floats(), PanelLayout::scales(panel) + first)),
        error_(hn::Load(Floats(), PanelLayout::errors(panel) + first)),
        size_(hn::Load(Floats(), PanelLayout::norms(panel) + first)) {
    if (!group.tests_distances) return;
    // The margins cover the test's rounding. A negative error keeps its sign, and its row out.
    size_ = size_ * size_ * hn::Set(Floats(), 1 - 0x1p-19F) -
            error_ * hn::Abs(error_) * hn::Set(Floats(), 1 + 0x1p-19F);
  }

  // A bit for each row.
  HWY_INLINE uint32_t passing(const LinearTest& test, WordVector products) const {
    const Floats tag;
    Vector value = hn::MulAdd(hn::Set(tag, test.per_size), size_, hn::Set(tag, test.constant));
    value = hn::MulAdd(hn::Set(tag, test.per_error), error_, value);
    value =
        hn::MulAdd(hn::Set(tag, test.per_product), hn::ConvertTo(tag, products) * scale_, value);
    return bits_of(tag, hn::Le(value, hn::Zero(tag)));
  }

 private:
  Vector scale_;
  Vector error_;
  Vector size_;
};

// Each instruction set multiplies a quad of a row's bytes with a quad of a query's in its own way.
// These structs hold a vector of rows' quads, ready for that.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2

// VNNI takes one side without a sign, so the rows are raised by 128, and the sums start lower.
struct ByteQuads {
  static constexpr ByteProduct kProduct = HWY_TARGET == HWY_AVX3 ? kAvx512Vnni : kAvxVnni;
  static constexpr size_t kMostQueries = HWY_TARGET == HWY_AVX3 ? kGroupSize : kGroupSize / 2;
  static constexpr size_t kWords = 1;

  static void pack(const int8_t* quad, int32_t* words) { std::memcpy(words, quad, sizeof(*words)); }
  static int32_t start_for(int32_t sum_of_bytes) { return -128 * sum_of_bytes; }

  HWY_INLINE explicit ByteQuads(WordVector words)
      : raised(words ^ hn::Set(Words(), static_cast<int32_t>(0x80808080))) {}
  HWY_INLINE WordVector add_products(const int32_t* query, WordVector sum) const {
    const WordVector quad = hn::Set(Words(), *query);
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(raised.raw), "v"(quad.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(raised.raw), "x"(quad.raw));
#endif
    return sum;
  }

  WordVector raised;
};

#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

struct ByteQuads {
  static constexpr ByteProduct kProduct = kArmDot;
  static constexpr size_t kMostQueries = kGroupSize;
  static constexpr size_t kWords = 1;

  static void pack(const int8_t* quad, int32_t* words) { std::memcpy(words, quad, sizeof(*words)); }
  static int32_t start_for(int32_t /*sum_of_bytes*/) { return 0; }

  HWY_INLINE explicit ByteQuads(WordVector words) : bytes(words) {}
  HWY_INLINE WordVector add_products(const int32_t* query, WordVector sum) const {
    asm(".arch armv8.2-a+crypto+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(bytes.raw), "w"(hn::Set(Words(), *query).raw));
    return sum;
  }

  WordVector bytes;
};

#else

using ByteQuads = struct WidenedQuads;

#endif

// The bytes are widened to 16 bits: first a quad's even ones, and then its odd ones.
struct WidenedQuads {
  static constexpr ByteProduct kProduct = kWidening;
  static constexpr size_t kMostQueries = 4;
  static constexpr size_t kWords = 2;

  static void pack(const int8_t* quad, int32_t* words) {
    for (size_t i = 0; i < kWords; ++i) {
      words[i] = std::bit_cast<int32_t>(std::array<int16_t, 2>{quad[i], quad[i + 2]});
    }
  }
  static int32_t start_for(int32_t /*sum_of_bytes*/) { return 0; }

#if HWY_TARGET == HWY_SCALAR
  HWY_INLINE explicit WidenedQuads(WordVector words)
      : bytes(std::bit_cast<std::array<int8_t, 4> >(hn::GetLane(words))) {}
  HWY_INLINE WordVector add_products(const int32_t* query, WordVector sum) const {
    for (size_t i = 0; i < kWords; ++i) {
      const auto pair = std::bit_cast<std::array<int16_t, 2> >(query[i]);
      sum = sum + hn::Set(Words(), pair[0] * bytes[i] + pair[1] * bytes[i + 2]);
    }
    return sum;
  }

  std::array<int8_t, 4> bytes;
#else
  using Halves = hn::Repartition<int16_t, Words>;

  HWY_INLINE explicit WidenedQuads(WordVector words)
      : halves{hn::ShiftRight<8>(hn::ShiftLeft<8>(hn::BitCast(Halves(), words))),
               hn::ShiftRight<8>(hn::BitCast(Halves(), words))} {}
  HWY_INLINE WordVector add_products(const int32_t* query, WordVector sum) const {
    WordVector first = hn::Zero(Words());
    WordVector second = first;
    for (size_t i = 0; i < kWords; ++i) {
      const auto pair = hn::BitCast(Halves(), hn::Set(Words(), query[i]));
      first = hn::ReorderWidenMulAccumulate(Words(), halves[i], pair, first, second);
    }
    return sum + hn::RearrangeToOddPlusEven(first, second);
  }

  std::array<hn::Vec<Halves>, kWords> halves;
#endif
};

// Keeps the sums of some queries with two vectors of rows in registers.
template <class Quads>
struct VectorKernel {
  static constexpr ByteProduct kProduct = Quads::kProduct;

  static void pack(const int8_t* bytes, size_t quads, size_t member, int32_t* words) {
    for (size_t quad = 0; quad < quads; ++quad) {
      Quads::pack(bytes + quad * PanelLayout::kQuad,
                  words + (quad * kGroupSize + member) * Quads::kWords);
    }
  }

  static auto test_for(size_t queries) {
    if (queries == 1) return &test_run<1>;
    if (queries <= 4) return &test_run<4>;
    if (queries <= 8) return &test_run<std::min<size_t>(8, Quads::kMostQueries)>;
    return &test_run<Quads::kMostQueries>;
  }

  template <size_t kQueries>
  HWY_NOINLINE HWY_FLATTEN static void test_run(const ByteGroup& group, const PanelLayout& layout,
                                                const std::byte* panels, size_t count,
                                                GroupHits* hits) {
    for (size_t panel = 0; panel < count; ++panel) {
      hits[panel].fill(0);
#pragma GCC unroll 1
      for (size_t query = 0; query < group.size; query += kQueries) {
#pragma GCC unroll 1
        for (size_t row = 0; row < kRows; row += 2 * kLanes) {
          test_tile<kQueries>(group, layout, panels + panel * layout.bytes(), query, row,
                              hits[panel]);
        }
      }
    }
  }

  // Tests kQueries queries from `query` on against two vectors of rows from `row` on.
  template <size_t kQueries>
  HWY_INLINE static void test_tile(const ByteGroup& group, const PanelLayout& layout,
                                   const std::byte* panel, size_t query, size_t row,
                                   GroupHits& hits) {
    std::array<WordVector, 2 * kQueries> sums;
#pragma GCC unroll 24
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i] = hn::Set(Words(), Quads::start_for(group.sums[query + i / 2]));
    }
    const int32_t* rows = layout.words(panel) + row;
    const int32_t* queries = group.words + query * Quads::kWords;
    for (uint32_t left = layout.quads; left > 0; --left) {
      __builtin_prefetch(rows + kWordsAhead);
      if (kLanes == 16) __builtin_prefetch(rows + kWordsAhead + kLanes);
      const Quads low(hn::Load(Words(), rows));
      const Quads high(hn::Load(Words(), rows + kLanes));
#pragma GCC unroll 12
      for (size_t i = 0; i < kQueries; ++i) {
        sums[2 * i] = low.add_products(queries + i * Quads::kWords, sums[2 * i]);
        sums[2 * i + 1] = high.add_products(queries + i * Quads::kWords, sums[2 * i + 1]);
      }
      rows += kRows;
      queries += kGroupSize * Quads::kWords;
    }

#pragma GCC unroll 2
    for (size_t half = 0; half < 2; ++half) {
      const size_t first = row + half * kLanes;
      const TestedRows tested(group, panel, first);
#pragma GCC unroll 12
      for (size_t i = 0; i < kQueries; ++i) {
        hits[query + i] |= tested.passing(group.tests[query + i], sums[2 * i + half]) << first;
      }
    }
  }
};

#if HWY_TARGET == HWY_AVX3

// AMX multiplies a tile of all the group's queries with a tile of half a panel's rows, 16 quads at
// a step. A panel's words already lie as the second tile wants them. The last step goes back so far
// that it ends with the panel, and the queries have zeros for the quads that it repeats.
struct TileKernel {
  static constexpr ByteProduct kProduct = kAmx;
  static constexpr size_t kStepQuads = 16;

  static void pack(const int8_t* bytes, size_t quads, size_t member, int32_t* words) {
    for (size_t first = 0; first < quads; first += kStepQuads) {
      const size_t count = std::min(kStepQuads, quads - first);
      std::memcpy(words + first * kGroupSize + (member + 1) * kStepQuads - count,
                  bytes + first * PanelLayout::kQuad, count * PanelLayout::kQuad);
    }
  }

  static auto test_for(size_t /*queries*/) { return &test_run; }

 private:
  // For each query, its products with a panel's rows.
  using Products = std::array<int32_t, kGroupSize * kRows>;

  // Tiles 0 and 1 have the sums, 2 and 3 the queries, and 4 to 7 the rows.
  struct alignas(64) TileShapes {
    std::array<uint8_t, 16> palette;
    std::array<uint16_t, 16> bytes_in_line;
    std::array<uint8_t, 16> lines;
  };

  // Tiles are not renamed as registers are, so steps take turns with two sets.
  template <int kSet>
  HWY_INLINE static void multiply_step(const int32_t* queries, const int32_t* rows) {
    asm volatile(
        "tileloadd (%[queries],%[query_stride]), %%tmm%c[left]\n\t"
        "tileloadd (%[rows],%[row_stride]), %%tmm%c[low]\n\t"
        "tdpbssd %%tmm%c[low], %%tmm%c[left], %%tmm0\n\t"
        "tileloadd 64(%[rows],%[row_stride]), %%tmm%c[high]\n\t"
        "tdpbssd %%tmm%c[high], %%tmm%c[left], %%tmm1"
        :
        : [queries] "r"(queries), [query_stride] "r"(kStepQuads * sizeof(*queries)),
          [rows] "r"(rows), [row_stride] "r"(kRows * sizeof(*rows)), [left] "i"(2 + kSet),
          [low] "i"(4 + 2 * kSet), [high] "i"(5 + 2 * kSet)
        : "memory");
  }

  HWY_INLINE static void multiply(const ByteGroup& group, const PanelLayout& layout,
                                  const std::byte* panel, Products& products) {
    asm volatile("tilezero %%tmm0\n\ttilezero %%tmm1" :);
    for (size_t first = 0; first < layout.quads; first += kStepQuads) {
      const int32_t* queries = group.words + first * kGroupSize;
      const int32_t* rows =
          layout.words(panel) + std::min<size_t>(first, layout.quads - kStepQuads) * kRows;
#pragma GCC unroll 32
      for (size_t word = 0; word < kStepQuads * kRows; word += kLanes) {
        __builtin_prefetch(rows + kWordsAhead + word);
      }
      if (first / kStepQuads % 2 == 0) {
        multiply_step<0>(queries, rows);
      } else {
        multiply_step<1>(queries, rows);
      }
    }
    asm volatile("tilestored %%tmm0, (%0,%1)\n\ttilestored %%tmm1, 64(%0,%1)"
                 :
                 : "r"(products.data()), "r"(kRows * sizeof(int32_t))
                 : "memory");
  }

  // A panel is tested while the next one is multiplied.
  HWY_NOINLINE HWY_FLATTEN static void test_run(const ByteGroup& group, const PanelLayout& layout,
                                                const std::byte* panels, size_t count,
                                                GroupHits* hits) {
    static constexpr TileShapes kShapes{{1},
                                        {64, 64, 64, 64, 64, 64, 64, 64},
                                        {kGroupSize, kGroupSize, kGroupSize, kGroupSize, kStepQuads,
                                         kStepQuads, kStepQuads, kStepQuads}};
    asm volatile("ldtilecfg %0" : : "m"(kShapes));
    HWY_ALIGN std::array<Products, 2> products;
    for (size_t next = 0; next <= count; ++next) {
      if (next < count) multiply(group, layout, panels + next * layout.bytes(), products[next % 2]);
      if (next == 0) continue;
      const std::byte* panel = panels + (next - 1) * layout.bytes();
      const TestedRows low(group, panel, 0);
      const TestedRows high(group, panel, kLanes);
      const int32_t* own = products[(next - 1) % 2].data();
      for (size_t i = 0; i < group.size; ++i, own += kRows) {
        hits[next - 1][i] = low.passing(group.tests[i], hn::Load(Words(), own)) |
                            high.passing(group.tests[i], hn::Load(Words(), own + kLanes)) << kLanes;
      }
    }
    // Tiles in use would be saved at every switch of threads.
    asm volatile("tilerelease" :);
  }
};

#endif

// Calls visit(the best of those kernels).
template <class Visit>
auto with_kernel([[maybe_unused]] size_t quads, const Visit& visit) {
#if HWY_TARGET == HWY_AVX3
  if ((byte_products() & kAmx) != 0 && quads >= TileKernel::kStepQuads) return visit(TileKernel());
#endif
  if ((byte_products() & ByteQuads::kProduct) != 0) return visit(VectorKernel<ByteQuads>());
  return visit(VectorKernel<WidenedQuads>());
}

ByteProduct byte_product_here(size_t quads) {
  return with_kernel(quads, [](auto kernel) { return kernel.kProduct; });
}

void pack_query_here(const int8_t* bytes, size_t quads, size_t member, int32_t* words) {
  with_kernel(quads, [](auto kernel) { return &kernel.pack; })(bytes, quads, member, words);
}

void test_panels_here(const ByteGroup& group, const PanelLayout& layout, const std::byte* panels,
                      size_t count, GroupHits* hits) {
  const auto test =
      with_kernel(layout.quads, [&](auto kernel) { return kernel.test_for(group.size); });
  test(group, layout, panels, count, hits);
}

}  // namespace pgp::cpu::prune::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::prune {
namespace {

unsigned detect_byte_products() {
#if defined(__x86_64__)
  const auto leaf = [](unsigned subleaf) {
    std::array<unsigned, 4> words{};
    __get_cpuid_count(7, subleaf, words.data(), &words[1], &words[2], &words[3]);
    return words;
  };
  constexpr unsigned kAmxBytes = 1U << 25;
  // Linux gives a process the tiles' registers only on request.
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  const bool has_amx =
      (leaf(0)[3] & kAmxBytes) != 0 && syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return (has_amx ? kAmx : 0) | ((leaf(0)[2] & bit_AVX512VNNI) != 0 ? kAvx512Vnni : 0) |
         ((leaf(1)[0] & bit_AVXVNNI) != 0 ? kAvxVnni : 0);
#elif defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? kArmDot : 0;
#else
  return 0;
#endif
}

}  // namespace

unsigned& byte_products() {
  static unsigned flags = detect_byte_products();
  return flags;
}

ByteProduct byte_product_for(size_t quads) { return PGP_BEST_VERSION(byte_product_here)(quads); }

void pack_query(const int8_t* bytes, size_t quads, size_t member, int32_t* words) {
  PGP_BEST_VERSION(pack_query_here)(bytes, quads, member, words);
}

void test_panels(const ByteGroup& group, const PanelLayout& layout, const std::byte* panels,
                 size_t count, GroupHits* hits) {
  PGP_BEST_VERSION(test_panels_here)(group, layout, panels, count, hits);
}

}  // namespace pgp::cpu::prune
#endif
