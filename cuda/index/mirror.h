// An index copy's panels on the GPU. Unlike other derived values, they follow their input's
// changes.
#pragma once

#include <mutex>

#include "core/index/copy.h"
#include "cuda/common/families.h"
#include "cuda/runtime/gpu_copy.h"

namespace pgp::gpu::index {

class Mirror : public GpuCopy {
 public:
  // The copy's panels, brought up to date, or null if they do not fit. Keep the copy locked for
  // reading while using them.
  static std::shared_ptr<Mirror> of(Call& call, const IndexCopy& copy);

  Mirror(Call& call, const IndexCopy& copy, size_t bytes);

  const std::byte* panels() const { return panels_.data(); }
  size_t bytes(Place place) const override { return place == Place::kGpu ? panels_.bytes() : 0; }

 private:
  void catch_up(Call& call, const IndexCopy& copy);

  DeviceBuffer<std::byte> panels_;
  std::mutex mutex_;
  uint64_t version_ = 0;
};

}  // namespace pgp::gpu::index
