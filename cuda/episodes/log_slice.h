// A log, or a slice of one, in GPU memory.
#pragma once

#include <memory>

#include "core/episodes/event_log.h"
#include "cuda/families.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu::episodes {

// A row's tag is its type's rank, and below that the rows since the last of that type, up to 31.
inline constexpr unsigned kRecencyBits = 5;
inline constexpr uint32_t kMaxRecency = (1U << kRecencyBits) - 1;
inline constexpr uint32_t kNoTag = UINT32_MAX;
// Tags can be read in aligned groups of this many.
inline constexpr Row kTagGroup = 8;

// A slice as kernels see it. Rows keep the numbers that they have in the whole log.
struct DeviceLog {
  LogRange rows;
  ListSource lists;
  const uint32_t* tags;
  const Code* rank_of_type;  // the commonest first
};

class LogSlice {
 public:
  static constexpr size_t kBytesPerRow = 36;

  // A whole log stays on the GPU for later calls.
  LogSlice(Call& call, const LogView& view, Row begin, Row end);

  // Whether the whole log is there already.
  static bool is_resident(const LogView& view);

  const DeviceLog& log() const { return log_; }
  Row rows() const { return log_.rows.end - log_.rows.begin; }
  // Host copies of the arrays of the same names in log().
  std::span<const Code> rank_of_type() const;
  std::span<const Row> type_begin() const;

 private:
  struct Ranks;
  struct Events;
  struct Reaches;

  std::shared_ptr<Ranks> ranks_;
  std::shared_ptr<Events> events_;
  std::shared_ptr<Reaches> reaches_;
  DeviceLog log_{};
};

}  // namespace pgp::gpu::episodes
