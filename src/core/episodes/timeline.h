// An event log in order, with each event type's rows.
#pragma once

#include <span>

#include "core/episodes/counting.h"
#include "core/exec/call.h"
#include "core/memory/buffer.h"

namespace pgp::episodes {

struct Record {
  int64_t time;
  int64_t tiebreak;
  Code sequence;
  Code event;
};

// A record whose time was rounded, and the rest of its Time.
struct RoundedTime {
  size_t record;
  uint64_t rest;  // never 0, which stands for a time that was exact
};

// Kernels compute a little past the last row, and pack an event type into 27 bits.
inline constexpr size_t kMaxRows = UINT32_MAX - (size_t{1} << 24);
inline constexpr size_t kMaxTypes = 134'000'000;

struct Timeline {
  // `events` and `recency` may be read this far beyond the last row.
  static constexpr size_t kPadding = 64;
  static constexpr unsigned kLongAgo = UINT8_MAX;

  // By row.
  Buffer<int64_t> times;
  Buffer<Code> events;
  Buffer<Row> moment_begin;
  Buffer<uint8_t> recency;  // the rows since the last one of this type; kLongAgo if unknown

  Buffer<Row> sequence_begin;  // by sequence, and then the number of rows
  Buffer<Row> rows_by_type;
  Buffer<Row> type_begin;  // in rows_by_type; by type, and then the number of rows
  bool has_ties = false;   // if not, no moment has several rows

  Row rows() const { return static_cast<Row>(times.size()); }
  Code sequences() const { return static_cast<Code>(sequence_begin.size() - 1); }
  Code types() const { return static_cast<Code>(type_begin.size() - 1); }
  std::span<const Row> rows_of(Code type) const {
    return {rows_by_type.data() + type_begin[type], rows_by_type.data() + type_begin[type + 1]};
  }
  Code sequence_of(Row row) const;
  // The row's sequence, if that is likely to come soon after the sequence `from`.
  Code sequence_of(Row row, Code from) const;
  // The time between two rows, which is exact over the whole range of times.
  uint64_t elapsed(Row earlier, Row later) const {
    return static_cast<uint64_t>(times[later]) - static_cast<uint64_t>(times[earlier]);
  }
  size_t bytes() const;
};

// Sorts the records and merges equal ones. Every code below `sequences` must have a record.
Timeline make_timeline(Call& call, Buffer<Record> records, size_t sequences, size_t types);

struct Rests {
  // For each row of the timeline; of records that merge, the least. Empty if no time was rounded.
  Buffer<uint64_t> by_row;
  bool merge_times = false;  // whether rounding has made different times of one sequence equal
};

// The rests of a timeline's rows. The records are as make_timeline() takes them.
Rests rests_of(Call& call, std::span<const Record> records, std::span<const RoundedTime> rounded,
               size_t sequences);

// The log of just these sequences, which must be in order.
Timeline part_of(Call& call, const Timeline& timeline, std::span<const Code> sequences);

// A copy of the log with time running backwards.
Timeline reverse_of(Call& call, const Timeline& timeline);

}  // namespace pgp::episodes
