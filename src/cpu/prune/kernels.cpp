#include "cpu/prune/kernels.h"

#include "cpu/dispatch.h"
#include "cpu/match/targets.h"

#define HWY_TARGET_INCLUDE "cpu/prune/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::prune::HWY_NAMESPACE {

using namespace cpu::match::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kColumnMultiple / 2>;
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

}  // namespace pgp::cpu::prune
#endif
