#include "cpu/prune/kernels.h"

#include <bit>
#include <cstring>

#include "cpu/dispatch.h"
#include "cpu/match/targets.h"

#define HWY_TARGET_INCLUDE "cpu/prune/kernels.cpp"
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

float dot_here(const float* left, const float* right, size_t columns) {
  const Floats tag;
  Vector even = hn::Zero(tag);
  Vector odd = even;
  for (size_t i = 0; i < columns; i += 2 * kLanes) {
    even = hn::MulAdd(hn::LoadU(tag, left + i), hn::LoadU(tag, right + i), even);
    odd = hn::MulAdd(hn::LoadU(tag, left + i + kLanes), hn::LoadU(tag, right + i + kLanes), odd);
  }
  return hn::GetLane(hn::SumOfLanes(tag, even + odd));
}

void add_multiple_here(float* to, float factor, const float* from, size_t columns) {
  const Floats tag;
  for (size_t i = 0; i < columns; i += kLanes) {
    const Vector sum =
        hn::MulAdd(hn::Set(tag, factor), hn::LoadU(tag, from + i), hn::LoadU(tag, to + i));
    hn::StoreU(sum, tag, to + i);
  }
}

void multiply_here(const float* left, const float* right, size_t rows, size_t inner, size_t columns,
                   float* product) {
  constexpr size_t kTile = kLanes == 16 ? 8 : 4;
  const Floats tag;
  std::fill_n(product, rows * columns, 0.0F);
  for (size_t begin = 0; begin < inner; begin += kTermsInBlock) {
    const size_t end = std::min(inner, begin + kTermsInBlock);
    for (size_t column = 0; column < columns; column += 2 * kLanes) {
      for (size_t row = 0; row < rows; row += kTile) {
        std::array<const float*, kTile> own;
        std::array<Vector, 2 * kTile> sums;
#pragma GCC unroll 8
        for (size_t i = 0; i < kTile; ++i) {
          own[i] = left + std::min(row + i, rows - 1) * inner;
          sums[2 * i] = sums[2 * i + 1] = hn::Zero(tag);
        }
        for (size_t term = begin; term < end; ++term) {
          const Vector low = hn::LoadU(tag, right + term * columns + column);
          const Vector high = hn::LoadU(tag, right + term * columns + column + kLanes);
#pragma GCC unroll 8
          for (size_t i = 0; i < kTile; ++i) {
            sums[2 * i] = hn::MulAdd(hn::Set(tag, own[i][term]), low, sums[2 * i]);
            sums[2 * i + 1] = hn::MulAdd(hn::Set(tag, own[i][term]), high, sums[2 * i + 1]);
          }
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < 2 * kTile; ++i) {
          if (row + i / 2 >= rows) break;
          float* to = product + (row + i / 2) * columns + column + i % 2 * kLanes;
          hn::StoreU(hn::LoadU(tag, to) + sums[i], tag, to);
        }
      }
    }
  }
}

RowTerms round_to_bytes_here(const float* values, size_t columns, int8_t* bytes) {
  const Floats tag;
  const hn::Rebind<int8_t, Floats> byte_tag;
  Vector largest = hn::Set(tag, 1e-20F);
  for (size_t i = 0; i < columns; i += kLanes) {
    largest = hn::Max(largest, hn::Abs(hn::LoadU(tag, values + i)));
  }
  const float scale = hn::GetLane(hn::MaxOfLanes(tag, largest)) / 127;
  Vector errors = hn::Zero(tag);
  WordVector squares = hn::Zero(Words());
  for (size_t i = 0; i < columns; i += kLanes) {
    const Vector value = hn::LoadU(tag, values + i);
    const WordVector integer = hn::NearestInt(value * hn::Set(tag, 1 / scale));
    const Vector error = hn::NegMulAdd(hn::ConvertTo(tag, integer), hn::Set(tag, scale), value);
    errors = hn::MulAdd(error, error, errors);
    squares = squares + hn::Mul(integer, integer);
    hn::StoreU(hn::DemoteTo(byte_tag, integer), byte_tag, bytes + i);
  }
  const double norm = std::sqrt(hn::GetLane(hn::SumOfLanes(Words(), squares))) * scale;
  const double error = std::sqrt(hn::GetLane(hn::SumOfLanes(tag, errors)));
  return {scale, static_cast<float>(norm),
          static_cast<float>(1.01 * error + 0x1p-21 * norm + kLostToUnderflow)};
}

// Each instruction set multiplies a quad of a row's bytes with a quad of a query's in its own way.
// These structs hold a vector of rows' quads, ready for that.
#if HWY_TARGET == HWY_AVX3

// VNNI takes one side without a sign, so the rows are raised by 128, and the sums start lower.
struct VnniQuads {
  static constexpr size_t kMostQueries = kGroupSize;
  static constexpr size_t kWords = 1;

  static void pack(const int8_t* quad, int32_t* words) { std::memcpy(words, quad, sizeof(*words)); }
  static int32_t start_for(int32_t sum_of_bytes) { return -128 * sum_of_bytes; }

  HWY_INLINE explicit VnniQuads(WordVector words)
      : raised(words ^ hn::Set(Words(), static_cast<int32_t>(0x80808080))) {}
  HWY_INLINE WordVector add_products(const int32_t* query, WordVector sum) const {
    // Highway's only target with VNNI needs a later CPU than the first that have it.
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(raised.raw), "v"(hn::Set(Words(), *query).raw));
    return sum;
  }

  WordVector raised;
};

#endif

// The bytes are widened to 16 bits: first a quad's even ones, and then its odd ones.
struct WidenedQuads {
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

// Calls visit(std::type_identity<the best of those structs>()).
template <class Visit>
auto with_quads(const Visit& visit) {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni") != 0) return visit(std::type_identity<VnniQuads>());
#endif
  return visit(std::type_identity<WidenedQuads>());
}

bool has_byte_products_here() {
  return with_quads([]<class Quads>(std::type_identity<Quads>) { return Quads::kWords == 1; });
}

void pack_query_here(const int8_t* bytes, size_t quads, size_t member, int32_t* words) {
  with_quads([&]<class Quads>(std::type_identity<Quads>) {
    for (size_t quad = 0; quad < quads; ++quad) {
      Quads::pack(bytes + quad * PanelLayout::kQuad,
                  words + (quad * kGroupSize + member) * Quads::kWords);
    }
  });
}

// Tests kQueries queries from `query` on against two vectors of rows from `row` on.
template <class Quads, size_t kQueries>
HWY_INLINE void test_tile(const ByteGroup& group, const PanelLayout& layout, const std::byte* panel,
                          size_t query, size_t row, GroupHits& hits) {
  const Floats tag;
  std::array<WordVector, 2 * kQueries> sums;
#pragma GCC unroll 24
  for (size_t i = 0; i < sums.size(); ++i) {
    sums[i] = hn::Set(Words(), Quads::start_for(group.sums[query + i / 2]));
  }
  const int32_t* rows = layout.words(panel) + row;
  const int32_t* queries = group.words + query * Quads::kWords;
  for (uint32_t left = layout.quads; left > 0; --left) {
    constexpr size_t kWordsAhead = 1024;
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
    const Vector scale = hn::Load(tag, PanelLayout::scales(panel) + first);
    const Vector error = hn::Load(tag, PanelLayout::errors(panel) + first);
    Vector size = hn::Load(tag, PanelLayout::norms(panel) + first);
    if (group.tests_distances) {
      // The margins cover the test's rounding. A negative error keeps its sign, and its row out.
      size = size * size * hn::Set(tag, 1 - 0x1p-19F) -
             error * hn::Abs(error) * hn::Set(tag, 1 + 0x1p-19F);
    }
#pragma GCC unroll 12
    for (size_t i = 0; i < kQueries; ++i) {
      const LinearTest& test = group.tests[query + i];
      Vector value = hn::MulAdd(hn::Set(tag, test.per_size), size, hn::Set(tag, test.constant));
      value = hn::MulAdd(hn::Set(tag, test.per_error), error, value);
      const Vector product = hn::ConvertTo(tag, sums[2 * i + half]) * scale;
      value = hn::MulAdd(hn::Set(tag, test.per_product), product, value);
      hits[query + i] |= bits_of(tag, hn::Le(value, hn::Zero(tag))) << first;
    }
  }
}

template <class Quads, size_t kQueries>
HWY_NOINLINE HWY_FLATTEN void test_run(const ByteGroup& group, const PanelLayout& layout,
                                       const std::byte* panels, size_t count, GroupHits* hits) {
  for (size_t panel = 0; panel < count; ++panel) {
    hits[panel].fill(0);
#pragma GCC unroll 1
    for (size_t query = 0; query < group.size; query += kQueries) {
#pragma GCC unroll 1
      for (size_t row = 0; row < kRows; row += 2 * kLanes) {
        test_tile<Quads, kQueries>(group, layout, panels + panel * layout.bytes(), query, row,
                                   hits[panel]);
      }
    }
  }
}

void test_panels_here(const ByteGroup& group, const PanelLayout& layout, const std::byte* panels,
                      size_t count, GroupHits* hits) {
  const auto kernel = with_quads([&]<class Quads>(std::type_identity<Quads>) {
    constexpr size_t kMost = Quads::kMostQueries;
    if (group.size == 1) return &test_run<Quads, 1>;
    if (group.size <= 4) return &test_run<Quads, 4>;
    if (group.size <= 8) return &test_run<Quads, std::min<size_t>(8, kMost)>;
    return &test_run<Quads, kMost>;
  });
  kernel(group, layout, panels, count, hits);
}

}  // namespace pgp::cpu::prune::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::prune {

float dot(const float* left, const float* right, size_t columns) {
  return PGP_BEST_VERSION(dot_here)(left, right, columns);
}

void add_multiple(float* to, float factor, const float* from, size_t columns) {
  PGP_BEST_VERSION(add_multiple_here)(to, factor, from, columns);
}

void multiply(const float* left, const float* right, size_t rows, size_t inner, size_t columns,
              float* product) {
  PGP_BEST_VERSION(multiply_here)(left, right, rows, inner, columns, product);
}

RowTerms round_to_bytes(const float* values, size_t columns, int8_t* bytes) {
  return PGP_BEST_VERSION(round_to_bytes_here)(values, columns, bytes);
}

bool has_byte_products() { return PGP_BEST_VERSION(has_byte_products_here)(); }

void pack_query(const int8_t* bytes, size_t quads, size_t member, int32_t* words) {
  PGP_BEST_VERSION(pack_query_here)(bytes, quads, member, words);
}

void test_panels(const ByteGroup& group, const PanelLayout& layout, const std::byte* panels,
                 size_t count, GroupHits* hits) {
  PGP_BEST_VERSION(test_panels_here)(group, layout, panels, count, hits);
}

}  // namespace pgp::cpu::prune
#endif
