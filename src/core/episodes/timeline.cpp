#include "core/episodes/timeline.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <numeric>
#include <tuple>

#include "core/base/bisect.h"
#include "core/exec/fresh_memory.h"
#include "core/exec/sort.h"

namespace pgp::episodes {
namespace {

constexpr size_t kGrain = 1 << 16;

bool same_moment(const Record& a, const Record& b) {
  return a.time == b.time && a.tiebreak == b.tiebreak && a.sequence == b.sequence;
}

constexpr auto kInOrder = [](const Record& a, const Record& b) {
  return std::tie(a.time, a.tiebreak, a.event) < std::tie(b.time, b.tiebreak, b.event);
};

struct RecordWithRest : Record {
  uint64_t rest;
};

// Here and below, R is one of the two kinds of record.
template <class R, class Less>
bool is_sorted(Call& call, std::span<R> records, const Less& less) {
  std::atomic<bool> sorted = true;
  call.parallel_ranges(records.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
    R* first = records.data() + (begin > 0 ? begin - 1 : 0);
    if (sorted && !std::is_sorted(first, records.data() + end, less)) sorted = false;
  });
  return sorted;
}

// Returns false if the records have too many runs in order of time for merging to pay.
template <class R>
bool merge_runs(std::span<R> records) {
  const auto earlier = [](const Record& a, const Record& b) { return a.time < b.time; };
  std::array<R*, 65> bounds{records.data()};
  R* const end = records.data() + records.size();
  size_t runs = 0;
  for (; bounds[runs] != end; ++runs) {
    if (runs + 1 == bounds.size()) return false;
    bounds[runs + 1] = std::is_sorted_until(bounds[runs], end, earlier);
  }
  for (size_t step = 1; step < runs; step *= 2) {
    for (size_t run = 0; run + step < runs; run += 2 * step) {
      std::inplace_merge(bounds[run], bounds[run + step], bounds[std::min(run + 2 * step, runs)],
                         earlier);
    }
  }
  return true;
}

// Logs mostly arrive in order of time, from each parallel worker. Once those runs are merged, only
// the rows of each time need sorting.
template <class R>
void sort_short(std::span<R> records) {
  if (records.size() <= 16 || !merge_runs(records)) {
    std::sort(records.begin(), records.end(), kInOrder);
    return;
  }
  for (auto first = records.begin(); first != records.end();) {
    const auto last = std::find_if(first + 1, records.end(),
                                   [&](const Record& other) { return other.time != first->time; });
    if (last - first > 1) std::sort(first, last, kInOrder);
    first = last;
  }
}

template <class R>
void sort_records(Call& call, Buffer<R>& records, size_t sequences) {
  const auto by_sequence = [](const Record& a, const Record& b) { return a.sequence < b.sequence; };
  if (!is_sorted(call, std::span(records), by_sequence)) {
    radix_sort(call, records, std::bit_width(sequences - 1),
               [](const Record& record) { return record.sequence; });
  }
  Buffer<Row> begin(sequences + 1);
  begin.back() = records.size();
  call.parallel_ranges(records.size(), kGrain, [&](size_t first, size_t last, unsigned) {
    for (size_t i = first; i < last; ++i) {
      if (i == 0 || by_sequence(records[i - 1], records[i])) begin[records[i].sequence] = i;
    }
  });
  const auto rows_of = [&](size_t sequence) {
    return std::span(records.data() + begin[sequence], records.data() + begin[sequence + 1]);
  };
  call.parallel_ranges(records.size(), kGrain, [&](size_t first, size_t last, unsigned) {
    // The record at `first` may belong to a sequence that another thread is sorting.
    size_t sequence = std::ranges::lower_bound(begin, first) - begin.begin();
    for (; begin[sequence] < last; ++sequence) {
      if (rows_of(sequence).size() <= kGrain) sort_short(rows_of(sequence));
    }
  });
  // A longer sequence holds a multiple of kGrain.
  for (size_t row = 0; row < records.size(); row += kGrain) {
    const std::span<R> rows = rows_of(records[row].sequence);
    const bool first_visit = records.data() + row - rows.data() < static_cast<ptrdiff_t>(kGrain);
    if (rows.size() > kGrain && first_visit && !is_sorted(call, rows, kInOrder)) {
      parallel_sort(call, rows, kInOrder);
    }
  }
}

void allocate_rows(Call& call, Timeline& timeline, size_t rows, size_t sequences) {
  timeline.times.resize(rows);
  timeline.moment_begin.resize(rows);
  timeline.events.resize(rows + Timeline::kPadding);
  touch_on_threads(call, std::span(timeline.times));
  touch_on_threads(call, std::span(timeline.moment_begin));
  touch_on_threads(call, std::span(timeline.events));
  std::fill_n(timeline.events.data() + rows, Timeline::kPadding, 0);
  timeline.sequence_begin.resize(sequences + 1);
  timeline.sequence_begin.back() = rows;
}

Timeline copy_distinct(Call& call, const Buffer<Record>& records, size_t sequences) {
  const auto starts_moment = [&](size_t i) {
    return i == 0 || !same_moment(records[i - 1], records[i]);
  };
  const auto is_distinct = [&](size_t i) {
    return starts_moment(i) || records[i - 1].event != records[i].event;
  };
  struct Chunk {
    Row rows = 0;
    Row moment = kNoRow;  // the last that begins in it
  };
  Buffer<Chunk> chunks(ceil_div(records.size(), kGrain));
  std::atomic<bool> has_ties = false;
  call.parallel_ranges(records.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
    Chunk chunk;
    Row moments = 0;
    for (size_t i = begin; i < end; ++i) {
      if (starts_moment(i)) chunk.moment = chunk.rows;
      moments += starts_moment(i) ? 1 : 0;
      chunk.rows += is_distinct(i) ? 1 : 0;
    }
    if (moments < chunk.rows) has_ties = true;
    chunks[begin / kGrain] = chunk;
  });
  Chunk before;
  for (Chunk& chunk : chunks) {
    const Chunk own = std::exchange(chunk, before);
    if (own.moment != kNoRow) before.moment = before.rows + own.moment;
    before.rows += own.rows;
  }

  Timeline timeline;
  allocate_rows(call, timeline, before.rows, sequences);
  timeline.has_ties = has_ties;
  call.parallel_ranges(records.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
    auto [row, moment] = chunks[begin / kGrain];
    for (size_t i = begin; i < end; ++i) {
      if (!is_distinct(i)) continue;
      const Record& record = records[i];
      if (starts_moment(i)) moment = row;
      if (i == 0 || records[i - 1].sequence != record.sequence) {
        timeline.sequence_begin[record.sequence] = row;
      }
      timeline.times[row] = record.time;
      timeline.events[row] = record.event;
      timeline.moment_begin[row++] = moment;
    }
  });
  return timeline;
}

void index_types(Call& call, Timeline& timeline, size_t types) {
  const Row rows = timeline.rows();
  const Code* events = timeline.events.data();
  timeline.recency.resize(rows + Timeline::kPadding);
  std::fill_n(timeline.recency.data() + rows, Timeline::kPadding, 0);
  timeline.rows_by_type.resize(rows);
  touch_on_threads(call, std::span(timeline.recency));
  touch_on_threads(call, std::span(timeline.rows_by_type));
  call.parallel_ranges(rows, kGrain, [&](size_t begin, size_t end, unsigned) {
    std::iota(timeline.rows_by_type.data() + begin, timeline.rows_by_type.data() + end, begin);
    std::array<Row, 4096> seen_at{};
    seen_at.fill(begin);
    uint8_t* recency = timeline.recency.data();
    for (Row row = begin; row < end; ++row) {
      const Row seen = std::exchange(seen_at[events[row] % seen_at.size()], row);
      const Row between = events[seen] == events[row] ? row - seen - 1 : kNoRow;
      recency[row] = std::min<Row>(between, Timeline::kLongAgo);
    }
  });
  radix_sort(call, timeline.rows_by_type, types > 0 ? std::bit_width(types - 1) : 0,
             [events](Row row) { return events[row]; });
  timeline.type_begin.resize(types + 1);
  call.parallel_ranges(types + 1, 4096, [&](size_t begin, size_t end, unsigned) {
    Row position = 0;
    for (size_t type = begin; type < end; ++type) {
      position =
          gallop(position, rows, [&](Row i) { return events[timeline.rows_by_type[i]] >= type; });
      timeline.type_begin[type] = position;
    }
  });
}

void check_size(size_t count, size_t limit, std::string_view what) {
  if (count <= limit) return;
  throw Error(ErrorCode::kLimitExceeded,
              concat("table_expr has ", count, " ", what, ", more than the limit of ", limit),
              "Mine a part of the log at a time.");
}

}  // namespace

Code Timeline::sequence_of(Row row) const {
  return bisect<Row>(0, sequences(),
                     [&](Code sequence) { return sequence_begin[sequence + 1] > row; });
}

Code Timeline::sequence_of(Row row, Code from) const {
  return gallop(from, sequences(),
                [&](Code sequence) { return sequence_begin[sequence + 1] > row; });
}

size_t Timeline::bytes() const {
  return times.bytes() + events.bytes() + moment_begin.bytes() + recency.bytes() +
         sequence_begin.bytes() + rows_by_type.bytes() + type_begin.bytes();
}

Timeline make_timeline(Call& call, Buffer<Record> records, size_t sequences, size_t types) {
  check_size(records.size(), kMaxRows, "rows");
  check_size(types, kMaxTypes, "different events");
  call.begin_phase("sorting events");
  sort_records(call, records, sequences);
  Timeline timeline = copy_distinct(call, records, sequences);
  records = {};
  index_types(call, timeline, types);
  return timeline;
}

Rests rests_of(Call& call, std::span<const Record> records, std::span<const RoundedTime> rounded,
               size_t sequences) {
  if (rounded.empty()) return {};
  check_size(records.size(), kMaxRows, "rows");
  Buffer<RecordWithRest> sorted(records.size());
  call.parallel_ranges(records.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) sorted[i] = {records[i], 0};
  });
  call.parallel_ranges(rounded.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) sorted[rounded[i].record].rest = rounded[i].rest;
  });
  sort_records(call, sorted, sequences);
  Rests rests;
  rests.by_row.reserve(sorted.size());
  rests.by_row.push_back(sorted[0].rest);
  for (size_t i = 1; i < sorted.size(); ++i) {
    if (i % kGrain == 0) call.check();
    const RecordWithRest& a = sorted[i - 1];
    const RecordWithRest& b = sorted[i];
    rests.merge_times |= a.time == b.time && a.sequence == b.sequence && a.rest != b.rest;
    if (same_moment(a, b) && a.event == b.event) {
      rests.by_row.back() = std::min(rests.by_row.back(), b.rest);
    } else {
      rests.by_row.push_back(b.rest);
    }
  }
  return rests;
}

Timeline part_of(Call& call, const Timeline& timeline, std::span<const Code> sequences) {
  Buffer<Row> begins(1, 0);
  for (const Code sequence : sequences) {
    call.check();
    begins.push_back(begins.back() + timeline.sequence_begin[sequence + 1] -
                     timeline.sequence_begin[sequence]);
  }
  Timeline part;
  allocate_rows(call, part, begins.back(), sequences.size());
  part.sequence_begin = std::move(begins);
  part.has_ties = timeline.has_ties;
  call.parallel_ranges(part.rows(), kGrain, [&](size_t begin, size_t end, unsigned) {
    Code own = part.sequence_of(begin);
    for (Row row = begin; row < end; ++row) {
      own += part.sequence_begin[own + 1] == row ? 1 : 0;
      const Row shift = timeline.sequence_begin[sequences[own]] - part.sequence_begin[own];
      part.times[row] = timeline.times[row + shift];
      part.events[row] = timeline.events[row + shift];
      part.moment_begin[row] = timeline.moment_begin[row + shift] - shift;
    }
  });
  index_types(call, part, timeline.types());
  return part;
}

Timeline reverse_of(Call& call, const Timeline& timeline) {
  const Row rows = timeline.rows();
  const Code sequences = timeline.sequences();
  Timeline reversed;
  allocate_rows(call, reversed, rows, sequences);
  reversed.has_ties = timeline.has_ties;
  call.parallel_ranges(rows, kGrain, [&](size_t begin, size_t end, unsigned) {
    Row moment_end = begin;
    for (Row row = begin; row < end; ++row) {
      moment_end = gallop(moment_end, rows, [&](Row i) { return timeline.moment_begin[i] > row; });
      // Unlike negation, the complement reverses the order of every integer.
      reversed.times[rows - 1 - row] = ~timeline.times[row];
      reversed.events[rows - 1 - row] = timeline.events[row];
      reversed.moment_begin[rows - 1 - row] = rows - moment_end;
    }
  });
  call.parallel_ranges(sequences, kGrain, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      reversed.sequence_begin[i] = rows - timeline.sequence_begin[sequences - i];
    }
  });
  index_types(call, reversed, timeline.types());
  return reversed;
}

}  // namespace pgp::episodes
