#include "cuda/index/mirror.h"

namespace pgp::gpu::index {

std::shared_ptr<Mirror> Mirror::of(Call& call, const IndexCopy& copy) {
  const size_t needed = copy.panels() * copy.layout().bytes();
  // Allow for growth, since panels that outgrow their memory are all uploaded again.
  const size_t bytes = needed + needed / 8 + 8 * copy.layout().bytes();
  std::shared_ptr<Mirror> mirror = find_or_upload<Mirror>(
      call, copy.derived(), {},
      [&] {
        const bool fits = bytes <= call.room_for(workspace::kGpuIndexCopy);
        return fits ? std::make_shared<Mirror>(call, copy, bytes) : nullptr;
      },
      [&](const Mirror& kept) { return kept.panels_.size() >= needed; });
  if (mirror) mirror->catch_up(call, copy);
  return mirror;
}

Mirror::Mirror(Call& call, const IndexCopy& copy, size_t bytes)
    : GpuCopy(call), panels_(call, bytes) {
  catch_up(call, copy);
}

// No kernel is using panels that are behind: each pass catches up first, and ends before the copy
// can change again.
void Mirror::catch_up(Call& call, const IndexCopy& copy) {
  const std::lock_guard lock(mutex_);
  if (version_ == copy.version()) return;
  Lease& lease = lease_of(call);
  const size_t panel_bytes = copy.layout().bytes();
  size_t first = 0;
  size_t end = 0;
  const auto upload_run = [&] {
    if (first == end) return;
    lease.upload(panels_.data() + first * panel_bytes, copy.panel(first),
                 (end - first) * panel_bytes, lease.compute());
  };
  copy.for_each_change(version_, [&](size_t panel) {
    // Sending a short gap along is quicker than another copy.
    if (first == end || (panel - end) * panel_bytes > 64 * kKiB) {
      upload_run();
      first = panel;
    }
    end = panel + 1;
  });
  upload_run();
  lease.compute().wait(call);
  version_ = copy.version();
}

}  // namespace pgp::gpu::index
