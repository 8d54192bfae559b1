#include "cpu/prune/axes.h"

#include <cmath>
#include <numeric>
#include <random>

namespace pgp::cpu::prune {
namespace {

// The last samples fit nothing, and show how much of other vectors the axes hold.
constexpr size_t kHeldOut = 256;
constexpr size_t kFitted = Axes::kSamples - kHeldOut;

// The share of the squared lengths that the axes should leave out, and the most that they may. On
// sentence embeddings, the first lets about 1 row in 300 through a search of a million.
constexpr double kWantedRest = 0.12;
constexpr double kLargestRest = 0.25;

Buffer<float> multiply_on_threads(Call& call, const float* left, const float* right, size_t rows,
                                  size_t inner, size_t columns) {
  Buffer<float> product(rows * columns);
  call.parallel_ranges(rows, 16, [&](size_t begin, size_t end, unsigned) {
    multiply(left + begin * inner, right, end - begin, inner, columns, &product[begin * columns]);
  });
  return product;
}

// The first `rows` of the result's `padded_rows` columns are the rows of `matrix`.
Buffer<float> transposed(Call& call, const float* matrix, size_t rows, size_t columns,
                         size_t padded_rows) {
  Buffer<float> result(columns * padded_rows);
  call.parallel_ranges(columns, 16, [&](size_t begin, size_t end, unsigned) {
    for (size_t row = 0; row < padded_rows; ++row) {
      for (size_t i = begin; i < end; ++i) {
        result[i * padded_rows + row] = row < rows ? matrix[row * columns + i] : 0;
      }
    }
  });
  return result;
}

// Returns whether the vector has a direction.
bool normalize(float* vector, size_t columns) {
  const float squares = dot(vector, vector, columns);
  const float factor = std::isnormal(squares) ? 1 / std::sqrt(squares) : 0;
  for (float& value : std::span(vector, columns)) value *= factor;
  return factor > 0;
}

// Gram and Schmidt's method, twice over for single precision.
void orthonormalize(Call& call, Buffer<float>& axes, size_t columns) {
  for (float* axis = axes.begin(); axis < axes.end(); axis += columns) {
    call.check();
    for (int round = 0; round < 2; ++round) {
      for (const float* earlier = axes.begin(); earlier < axis; earlier += columns) {
        add_multiple(axis, -dot(axis, earlier, columns), earlier, columns);
      }
      normalize(axis, columns);
    }
  }
}

// Orthogonal iteration, which leaves the axes about in the order of their variances.
Buffer<float> leading_axes(Call& call, const float* samples, size_t columns, size_t count) {
  constexpr int kIterations = 5;
  Buffer<float> moments =
      multiply_on_threads(call, transposed(call, samples, kFitted, columns, kFitted).data(),
                          samples, columns, kFitted, columns);
  // Samples that span few directions would let the other axes collapse.
  for (size_t i = 0; i < columns; ++i) moments[i * columns + i] += 0.01F * kFitted / columns;
  Buffer<float> axes(count * columns);
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): any start will do
  for (float& value : axes) value = static_cast<float>(random() % 2001) - 1000;
  for (int i = 0; i < kIterations; ++i) {
    axes = multiply_on_threads(call, axes.data(), moments.data(), count, columns, columns);
    orthonormalize(call, axes, columns);
  }
  return axes;
}

// At least the distance of the axes from some that are exactly orthonormal, as a matrix norm.
double skew_of(Call& call, const float* axes, size_t count, size_t columns) {
  Buffer<double> squares(count, 0);
  call.parallel_for(count, [&](size_t i, unsigned) {
    for (size_t j = 0; j <= i; ++j) {
      const double product = std::transform_reduce(
          axes + i * columns, axes + (i + 1) * columns, axes + j * columns, i == j ? -1.0 : 0.0,
          std::plus(), [](double left, double right) { return left * right; });
      squares[i] += 2 * product * product;
    }
  });
  return std::sqrt(std::reduce(squares.begin(), squares.end())) + 1e-9;
}

}  // namespace

size_t Axes::most_short_columns(size_t columns) {
  return std::min<size_t>(columns / 2 / kColumnMultiple * kColumnMultiple, 512);
}

size_t Axes::bytes_to_fit(size_t columns) {
  return (2 * kSamples + columns + 2 * most_short_columns(columns)) * columns * sizeof(float);
}

std::optional<Axes> Axes::fit(Call& call, size_t columns,
                              FunctionRef<void(size_t, float*)> sample) {
  // At length 1, no outlier can draw the axes to itself.
  Buffer<float> samples(kSamples * columns);
  std::atomic<size_t> held_out = 0;
  call.parallel_ranges(kSamples, 64, [&](size_t begin, size_t end, unsigned) {
    std::fill_n(&samples[begin * columns], (end - begin) * columns, 0.0F);
    for (size_t i = begin; i < end; ++i) {
      sample(i, &samples[i * columns]);
      if (normalize(&samples[i * columns], columns) && i >= kFitted) ++held_out;
    }
  });
  const size_t most = most_short_columns(columns) - kRestColumns;
  const Buffer<float> axes = leading_axes(call, samples.data(), columns, most);

  double rest = 1;
  size_t count = 0;
  while (count < most && (rest > kWantedRest || (count + kRestColumns) % kColumnMultiple != 0)) {
    call.check();
    for (size_t i = kFitted; i < kSamples; ++i) {
      const double coordinate = dot(&samples[i * columns], &axes[count * columns], columns);
      rest -= coordinate * coordinate / static_cast<double>(std::max<size_t>(held_out, 1));
    }
    ++count;
  }
  if (!(rest <= kLargestRest)) return std::nullopt;
  Axes fitted(call, axes.data(), columns, count + kRestColumns);
  return fitted.slip_ < 1e-3 ? std::optional(std::move(fitted)) : std::nullopt;
}

Axes::Axes(Call& call, const float* axes, size_t columns, size_t short_columns)
    : columns_(columns),
      short_columns_(short_columns),
      matrix_(transposed(call, axes, short_columns - kRestColumns, columns, short_columns)),
      slip_(skew_of(call, axes, short_columns - kRestColumns, columns) +
            1.02 * 0x1p-24 * std::sqrt(short_columns) *
                static_cast<double>(kTermsInBlock + ceil_div(columns, kTermsInBlock) + 4)) {}

void Axes::shorten(const float* vectors, size_t count, float* short_vectors, float* errors) const {
  multiply(vectors, matrix_.data(), count, columns_, short_columns_, short_vectors);
  const double summing = 1.02 * 0x1p-24 * static_cast<double>(columns_ + short_columns_);
  for (size_t i = 0; i < count; ++i) {
    float* own = short_vectors + i * short_columns_;
    const double squares = dot(vectors + i * columns_, vectors + i * columns_, columns_);
    const double rest = std::sqrt(std::max(squares - dot(own, own, short_columns_), 0.0));
    std::fill_n(own + short_columns_ - kRestColumns, kRestColumns, static_cast<float>(rest / 2));
    // How far the square of the rest may be off, and then the rest itself.
    const double doubt = (2.02 * slip_ + summing) * squares + kLostToUnderflow * kLostToUnderflow;
    const double rest_error = doubt / std::max(rest, std::sqrt(doubt));
    errors[i] = static_cast<float>(1.01 * (slip_ * std::sqrt(squares) + rest_error));
  }
}

}  // namespace pgp::cpu::prune
