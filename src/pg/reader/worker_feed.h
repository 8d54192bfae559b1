// A parallel worker's part in a read: it decodes its rows and sends them straight to its leader's
// builder in the engine. See engine/jobs/input_builder.h.
#pragma once

#include "pg/reader/decoder.h"

namespace pgp::pg {

class WorkerFeed : Immovable {
 public:
  // What a worker needs to make a feed, as bytes that a plan can carry.
  static std::string recipe(uint64_t ticket, const Roles& roles);
  explicit WorkerFeed(std::string_view recipe);

  // Returns false for a row that the leader must get: one that the decoder declines, or any once
  // the engine takes no more.
  bool take(const Datum* values, const bool* nulls) {
    if (!link_ || !decoder_->decode(values, nulls)) return false;
    ++rows_;
    size_t bytes = decoder_->slice_bytes;
    for (const ValueNumbers& list : decoder_->lists) bytes += list.unsent_bytes();
    if (bytes >= engine::kSliceBytes) send_slice(false);
    return true;
  }
  // After the last row; perhaps more than once.
  void finish() {
    if (link_) send_slice(true);
  }

 private:
  void send_slice(bool is_last);

  uint64_t ticket_ = 0;
  std::unique_ptr<Decoder> decoder_;
  InterruptListener listener_;
  std::unique_ptr<PooledLink> link_;
  uint64_t rows_ = 0;  // in the slice
  unsigned unanswered_ = 0;
};

}  // namespace pgp::pg
