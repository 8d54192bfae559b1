// Seeded vectors of many columns, of the kinds that a first pass has to cope with.
#pragma once

#include <array>
#include <cmath>
#include <random>
#include <vector>

namespace pgp::test {

enum class Spectrum {
  kFalling,  // as in embeddings, a few directions hold most of the variance
  kFlat,
  kLowRank,
  kDrifting,  // the second half of the vectors varies in other directions than the first
  kOutliers,
  kDuplicates,
  kLargeOffset,
};

inline constexpr std::array kSpectra{
    Spectrum::kFalling,  Spectrum::kFlat,       Spectrum::kLowRank,    Spectrum::kDrifting,
    Spectrum::kOutliers, Spectrum::kDuplicates, Spectrum::kLargeOffset};

// The values are exact as floats.
inline std::vector<std::vector<double>> make_vectors(Spectrum spectrum, size_t count, size_t width,
                                                     unsigned seed) {
  std::mt19937 random(seed);
  const auto uniform = [&] { return static_cast<double>(random()) * 0x1p-31 - 1; };
  std::vector<std::vector<double>> vectors(count, std::vector<double>(width));
  for (size_t row = 0; row < count; ++row) {
    std::vector<double>& vector = vectors[row];
    double spread = 1;
    double sum = 0;
    for (size_t i = 0; i < width; ++i) {
      const bool has_drifted = spectrum == Spectrum::kDrifting && row >= count / 2;
      sum += vector[has_drifted ? width - 1 - i : i] = spread * uniform();
      if (spectrum != Spectrum::kFlat) spread *= 0.8;
      if (spectrum == Spectrum::kLowRank && i == 2) spread = 0;
    }
    // A reflection takes the principal axes off the columns.
    for (double& value : vector) {
      value -= 2 * sum / static_cast<double>(width);
      if (spectrum == Spectrum::kLargeOffset) value += 3000;
    }
    if (spectrum == Spectrum::kOutliers && row % 97 == 0) {
      vector[row % width] = std::pow(-10, static_cast<double>(row / 97 % 25));
    }
    for (double& value : vector) value = static_cast<float>(value);
    if (spectrum == Spectrum::kDuplicates && row % 4 != 0) vector = vectors[row % 256 / 4 * 4];
  }
  return vectors;
}

}  // namespace pgp::test
