// Sends the records of a log that is being read to its draft, a slice at a time.
#pragma once

#include "engine/jobs/episode_jobs.h"
#include "pg/call/sql_call.h"

namespace pgp::pg {

class RecordSlices {
 public:
  explicit RecordSlices(SqlCall& call)
      : call_(call), slice_records_(call.jobs().slice_bytes() / sizeof(episodes::Record)) {}

  // `rest` is what rounding took from its time.
  void add(const episodes::Record& record, uint64_t rest = 0) {
    if (rest != 0) slice_.rounded.push_back({size_, rest});
    slice_.records.push_back(record);
    if (++size_ % (1 << 17) == 0) call_.check();
    if (slice_.records.size() >= slice_records_) [[unlikely]] {
      call_.jobs().run(slice_);
      slice_.records.clear(call_.jobs().slice_memory());
      slice_.rounded.clear();
    }
  }

  size_t size() const { return size_; }
  // What has not been sent.
  engine::AppendEvents take_last() { return std::exchange(slice_, {}); }

 private:
  SqlCall& call_;
  size_t slice_records_;
  engine::AppendEvents slice_;
  size_t size_ = 0;
};

}  // namespace pgp::pg
