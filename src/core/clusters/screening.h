// The kernel of k-means: the product of points and centres, of which only each point's three lowest
// scores are kept. docs/internals/clusters.md derives the bounds.
#pragma once

#include <span>

#include "core/data/input.h"
#include "core/match/rows.h"
#include "core/memory/buffer.h"

namespace pgp::clusters {

// Vectors as their lengths and their directions, which are rounded to 16 bits a column. Unlike a
// search's scores, a product of these bounds a distance from both sides.
struct Directions : Derived {
  // The length of a direction before it is rounded. No product of two overflows 32 bits.
  static constexpr double kLength = 32767;

  size_t count() const { return lengths.size(); }
  const int16_t* of(size_t vector) const { return values.data() + vector * columns; }
  size_t host_bytes() const override { return values.bytes() + lengths.bytes(); }

  size_t columns = 0;  // even
  Buffer<int16_t> values;
  Buffer<float> lengths;  // NaN for a vector that this form cannot hold
};

// What turns a product into a score: a lower bound on the squared distance, less the point's own
// squared length.
struct CentreTerms {
  float bias;
  float gain;

  // `slack` is the most by which `product` may be too small.
  PGP_HOST_DEVICE float score(float product, float slack, float point_length) const {
    return bias + (product + slack) * point_length * gain;
  }
};

// A point's three lowest scores, and the centres of the first two.
struct Podium {
  PGP_HOST_DEVICE void offer(float score, uint32_t centre) {
    if (!(score < third)) return;
    third = score < second ? second : score;
    if (score < first) {
      *this = {score, first, third, centre, first_centre};
    } else if (score < second) {
      second = score;
      second_centre = centre;
    }
  }

  float first = HUGE_VALF;
  float second = HUGE_VALF;
  float third = HUGE_VALF;
  uint32_t first_centre = 0;
  uint32_t second_centre = 0;
};

struct Screening {
  const Input* input;  // keeps a copy of `points` on the GPU, under the name `variant`
  std::string_view variant;
  const Directions& points;
  const Directions& centres;
  std::span<const CentreTerms> terms;
  float slack;
};

// All screenings given to one processor have the same points.
class Processor : public ProcessorBase {
 public:
  // The most by which this processor's product of two directions differs from the exact one, as a
  // share of the product of their lengths.
  virtual double product_error(size_t columns) const = 0;
  // Writes a podium for each of the `chosen` points. That of one without a length means nothing.
  virtual void screen(const Screening& screening, std::span<const match::RowNumber> chosen,
                      std::span<Podium> podiums) = 0;
};

// The time for a point and a centre.
inline double gpu_seconds_per_pair(const GpuProfile& gpu, size_t columns) {
  return 5 * static_cast<double>(columns + 32) / gpu.tensor_rate + 16 / gpu.scalar_rate;
}

}  // namespace pgp::clusters
