// Telling whether an index's rows have moved away from those that its copy was fitted to.
#pragma once

#include "core/index/scalar_quantizer.h"

namespace pgp::index {

// Where a sample of rows lies. It uses medians, which a few odd rows do not move.
class SampleExtent {
 public:
  SampleExtent(const CopyShape& shape, std::span<const std::byte> sample);

  // Whether a copy that was fitted to this sample would bound the rows of `later` much less tightly
  // than one fitted to those.
  bool has_drifted_to(std::span<const std::byte> later) const;

 private:
  match::Rows rows_of(std::span<const std::byte> sample) const;
  double median_distance(const match::Rows& rows) const;

  CopyShape shape_;
  Buffer<float> centre_;
  double spread_ = 0;  // the median distance from the centre
};

}  // namespace pgp::index
