// Brings rows to the GPU: once and for all where they fit, and else slice by slice.
#pragma once

#include <optional>

#include "core/match/problem.h"
#include "cuda/runtime/slice_ring.h"

namespace pgp::gpu::matching {

// The features of some rows, without their ids.
class DeviceRows : public Derived {
 public:
  DeviceRows(Call& call, const match::Rows& rows);
  // `chosen` ascends.
  DeviceRows(Call& call, const match::Rows& rows, std::span<const match::RowNumber> chosen);

  const match::Rows& rows() const { return rows_; }
  size_t bytes(Place place) const override {
    return place == Place::kGpu ? values_.bytes() + codes_.bytes() : 0;
  }

 private:
  void upload(Call& call, const match::Rows& rows);

  DeviceBuffer<std::byte> values_;
  DeviceBuffer<Code> codes_;
  match::Rows rows_;
};

class TableFeed {
 public:
  // Makes the table resident, if it has a input and leaves room to work.
  TableFeed(Call& call, const match::Problem& problem);

  bool is_resident() const { return resident_ != nullptr; }
  size_t most_slice_rows() const { return most_slice_rows_; }
  // Returns the rows from `begin` to `end` as the kernels queued from now on see them. Those of the
  // slice before must all have been queued.
  match::Rows fetch(const match::Rows& table, size_t begin, size_t end);

 private:
  std::shared_ptr<DeviceRows> resident_;
  std::optional<SliceRing> ring_;
  size_t most_slice_rows_;
};

}  // namespace pgp::gpu::matching
