// Brings rows to the GPU: once and for all where they fit, and else slice by slice.
#pragma once

#include <optional>

#include "core/match/problem.h"
#include "cuda/families.h"
#include "cuda/runtime/gpu_copy.h"
#include "cuda/runtime/slice_ring.h"

namespace pgp::gpu::match {

// The features of some rows, without their ids.
class DeviceRows : public GpuCopy {
 public:
  DeviceRows(Call& call, const Rows& rows);
  DeviceRows(Call& call, const Rows& rows, std::span<const RowNumber> chosen);

  const Rows& rows() const { return rows_; }
  size_t gpu_bytes() const override { return values_.bytes() + codes_.bytes(); }

 private:
  void upload(Call& call, const Rows& rows);

  DeviceBuffer<std::byte> values_;
  DeviceBuffer<Code> codes_;
  Rows rows_;
};

class DeviceTable {
 public:
  // Makes the table resident, if it belongs to an input and leaves enough memory to work in.
  DeviceTable(Call& call, const Rows& table, const Input* input);

  // All of the table, if it is resident; else null.
  const Rows* resident_rows() const { return resident_ ? &resident_->rows() : nullptr; }
  size_t most_slice_rows() const { return most_slice_rows_; }
  // Returns the rows from `begin` to `end` as the kernels queued from now on see them. The kernels
  // of the slice before must all have been queued.
  Rows fetch(const Rows& table, size_t begin, size_t end);

 private:
  std::shared_ptr<DeviceRows> resident_;
  std::optional<SliceRing> ring_;
  size_t most_slice_rows_;
};

}  // namespace pgp::gpu::match
