// One warp's sweep over the windows of a chunk of a prefix's occurrences; see windows.h, and
// docs/internals/episode-sweep.md for an example.
//
// The warp has a table in shared memory, with an entry for each event type that may extend the
// prefix. It takes the windows in order, and its lanes share the rows of each. A lane reads its
// row's tag, finds that type's entry, and hands both to a visitor, which either counts the
// extension or lists its occurrences.
//
// Three ways of reading keep the lanes busy. Short windows are packed end to end, 32 rows at a
// time. A longer window is read 32 rows at a time by itself. In a very long one, each lane instead
// looks one extension up in the rows of its type.
#pragma once

#include "core/episodes/matcher.h"
#include "cuda/common/warp.cuh"
#include "cuda/episodes/kernels.h"
#include "cuda/episodes/task_queue.cuh"

namespace pgp::gpu::episodes {

inline constexpr unsigned kSweepThreads = 128;
inline constexpr unsigned kSweepWarps = kSweepThreads / kWarpSize;

__device__ inline unsigned lanes_before() { return (1U << lane()) - 1; }

// The state of one event type. An occurrence counts if it starts at min_start or later. A type that
// is not being counted has kNoRow there, and so needs no test of its own.
struct alignas(8) Entry {
  Row min_start;
  uint32_t value;
};

struct Workspace {
  Window windows[kWarpSize];
  Entry table[kBandWidth];
};

__device__ inline Entry entry_at(const Entry* table, uint32_t table_index) {
  return table_index < kBandWidth ? table[table_index] : Entry{kNoRow, 0};
}

// Makes a table refuse every type. All lanes must call this.
__device__ inline void close_table(Entry* table) {
  __syncwarp();
  for (unsigned i = lane(); i < kBandWidth; i += kWarpSize) table[i] = {kNoRow, 0};
  __syncwarp();
}

struct Task {
  __device__ Task(const Sweep& whole, unsigned index)
      : sweep(whole),
        band(whole.bands[whole.band_of_task[index]]),
        chunk(index - band.first_task) {}

  __device__ Row first() const { return chunk * band.chunk_size; }
  __device__ Row last() const { return lesser(first() + band.chunk_size, band.list.size); }
  __device__ const Slot& slot(uint32_t index) const { return sweep.slots[band.first_slot + index]; }
  __device__ uint32_t table_index_of(uint32_t tag) const {
    return (tag >> kRecencyBits) - band.first_rank;
  }

  __device__ Occurrence occurrence(Row index) const {
    if (band.list.rows == nullptr) return band.list.occurrences[index];
    const LogRange& rows = sweep.log.rows;
    const Row row = band.list.rows[index];
    if (sweep.keep != Keep::kFirstOfSequence) return {rows.moment_begin[row], row};
    return {greater(rows.reach[row].sequence_begin, rows.begin), row};
  }

  // No occurrence that is met in this chunk starts before here.
  __device__ Row earliest_start() const {
    if (sweep.keep != Keep::kMinimalWindows) return occurrence(first()).start;
    const LogRange& rows = sweep.log.rows;
    return chunk > 0 ? rows.moment_begin[occurrence(first() - 1).start] : rows.begin;
  }

  const Sweep& sweep;
  const Band band;
  const uint32_t chunk;
};

// Calls body(task, workspace) for the tasks that this warp gets.
template <class Body>
__device__ void for_each_task(const Sweep& sweep, const TaskQueue& queue, const Body& body) {
  __shared__ Workspace workspaces[kSweepWarps];
  Workspace& workspace = workspaces[threadIdx.x / kWarpSize];
  TaskTaker taker(queue);
  while (true) {
    const unsigned index = __shfl_sync(kFullWarp, lane() == 0 ? taker.take() : 0, 0);
    if (index >= queue.last) return;
    close_table(workspace.table);
    body(Task(sweep, index), workspace);
  }
}

// The lanes whose rows are of this lane's type. All lanes call this.
__device__ inline unsigned lanes_alike(bool wanted, uint32_t table_index) {
  return __match_any_sync(kFullWarp, wanted ? table_index : kBandWidth);
}

// Of the lanes `alike`, those that count if they come in order and each raises the min_start to its
// own `next_min_start`. All lanes call this.
struct Cleared {
  __device__ Cleared(unsigned alike, Row start, Row next_min_start, Row first_min_start)
      : min_start(first_min_start) {
    for (unsigned clear; (clear = __ballot_sync(kFullWarp, start >= min_start)) != 0;) {
      const unsigned own = clear & alike;
      const unsigned first = __ffs(own) - 1;
      const Row raised = __shfl_sync(kFullWarp, next_min_start, first);
      if (own == 0) continue;
      if (first == lane()) own_min_start = min_start;
      lanes |= 1U << first;
      min_start = raised;
    }
  }

  __device__ bool has_this_lane() const { return (lanes >> lane() & 1) != 0; }
  __device__ bool begins_with_this_lane() const { return (lanes & -lanes) == 1U << lane(); }

  unsigned lanes = 0;
  Row min_start;          // after them all
  Row own_min_start = 0;  // that this lane cleared
};

// The visitor gets rows in one of three ways. The table's `index` is kBandWidth or more for a row
// of no interest.
//   visit(window, row, index, is_first)  from all lanes, for up to 32 consecutive rows of a window.
//     `is_first` says that none of the earlier of these is of the same type.
//   visit_packed(window, row, index)  from all lanes, for the rows of several windows in order.
//   visit_list(window, index, rows, count)  from one lane: a type's rows from the window on.
template <class Visitor>
class WindowSweep {
 public:
  // With `separately` the windows may overlap, and each has its position for a start.
  __device__ WindowSweep(const Task& task, Workspace& workspace, Visitor& visitor, bool separately)
      : task_(task), windows_(workspace.windows), visitor_(visitor), separately_(separately) {}

  __device__ void run(Row first, Row last) {
    for (Row base = first; base < last; base += kWarpSize) {
      const unsigned count = stage_windows(base, last);
      if (visit_if_short(count)) continue;
      // Several windows' rows are on their way before the first is needed.
      for (unsigned i = 0; i < count; i += kDepth) {
        uint32_t tags[kDepth];
#pragma unroll
        for (unsigned j = 0; j < kDepth; ++j) tags[j] = tag_at(windows_[i + j], 0);
#pragma unroll
        for (unsigned j = 0; j < kDepth; ++j) {
          const Window window = windows_[i + j];
          visit(window, 0, tags[j]);
          if (window.end - window.begin > kWarpSize) visit_rest(window);
        }
      }
    }
  }

 private:
  static constexpr unsigned kDepth = 4;
  static constexpr Row kShortWindow = 14;

  struct PackedRow {
    Window window;
    Row row;
    uint32_t tag;
  };

  // Short windows would leave most lanes idle, so their rows are packed end to end.
  __device__ bool visit_if_short(unsigned count) {
    Window& own = windows_[lane()];
    const Row length = lesser<Row>(own.end - own.begin, 1 << 16);
    const Scanned<Row> lengths = warp_scan(length);
    const Row rows = lengths.all;
    if (rows > kShortWindow * count) return false;
    const Row begin = lengths.before;
    own.begin -= begin;
    __syncwarp();

    unsigned windows_before = 0;
    const auto fetch = [&](Row base) {
      // A bit for each lane that gets the first row of a window.
      const unsigned heads =
          warp_sum_for_all(length > 0 && begin - base < kWarpSize ? 1U << (begin - base) : 0);
      PackedRow packed{{}, 0, kNoTag};
      if (base + lane() < rows) {
        packed.window = windows_[windows_before + __popc(heads << (kWarpSize - 1 - lane())) - 1];
        packed.row = packed.window.begin + base + lane();
        packed.tag = __ldg(task_.sweep.log.tags + packed.row);
      }
      windows_before += __popc(heads);
      return packed;
    };
    PackedRow next = fetch(0);
    for (Row base = 0; base < rows; base += kWarpSize) {
      const PackedRow packed = next;
      if (base + kWarpSize < rows) next = fetch(base + kWarpSize);
      visitor_.visit_packed(packed.window, packed.row, task_.table_index_of(packed.tag));
      __syncwarp();
    }
    return true;
  }

  // Puts the windows that are not empty first, and returns how many they are.
  __device__ unsigned stage_windows(Row base, Row last) {
    const Reach* reach = task_.sweep.log.rows.reach;
    const Row index = base + lane();
    Window window{kNoRow, 0, 0, 0};
    if (index < last) {
      const Occurrence own = task_.occurrence(index);
      window =
          task_.band.joins ? window_beside(own, task_.sweep.log.rows) : window_after(own, reach);
    }
    Row next_begin = __shfl_down_sync(kFullWarp, window.begin, 1);
    if (separately_) {
      window.start = index;
    } else {
      if (lane() == kWarpSize - 1 || index + 1 == last) {
        next_begin = index + 1 < task_.band.list.size ? reach[task_.occurrence(index + 1).end].after
                                                      : kNoRow;
      }
      window.end = lesser(window.end, next_begin);
    }
    const bool has_rows = window.begin < window.end;
    const unsigned with_rows = __ballot_sync(kFullWarp, has_rows);
    if (!has_rows) window.begin = window.end = 0;
    __syncwarp();
    windows_[has_rows ? __popc(with_rows & lanes_before())
                      : kWarpSize - 1 - __popc(~with_rows & lanes_before())] = window;
    __syncwarp();
    return __popc(with_rows);
  }

  __device__ uint32_t tag_at(const Window& window, Row offset) const {
    const Row row = window.begin + offset + lane();
    return row < window.end ? __ldg(task_.sweep.log.tags + row) : kNoTag;
  }

  __device__ void visit(const Window& window, Row offset, uint32_t tag) {
    visitor_.visit(window, window.begin + offset + lane(), task_.table_index_of(tag),
                   (tag & kMaxRecency) >= lane());
    __syncwarp();
  }

  __device__ void visit_rest(const Window& window) {
    const Row length = window.end - window.begin;
    if (length <= longest_scan(task_.band.slots)) {
      uint32_t tag = tag_at(window, kWarpSize);
      for (Row offset = kWarpSize; offset < length; offset += kWarpSize) {
        const uint32_t next_tag = tag_at(window, offset + kWarpSize);
        visit(window, offset, tag);
        tag = next_tag;
      }
      return;
    }
    const ListSource& lists = task_.sweep.log.lists;
    for (uint32_t i = lane(); i < task_.band.slots; i += kWarpSize) {
      const Slot slot = task_.slot(i);
      const Row end = lists.type_begin[slot.event + 1];
      const Row next = bisect<Row>(lists.type_begin[slot.event], end, [&](Row at) {
        return lists.rows_by_type[at] >= window.begin + kWarpSize;
      });
      if (next < end && lists.rows_by_type[next] < window.end) {
        visitor_.visit_list(window, slot.table_index, lists.rows_by_type + next, end - next);
      }
    }
    __syncwarp();
  }

  const Task& task_;
  Window* windows_;
  Visitor& visitor_;
  bool separately_;
};

template <class Kernel>
Grid sweep_grid(Call& call, Kernel kernel, size_t tasks) {
  return resident_grid(call, kernel, ceil_div(tasks, kSweepWarps), kSweepThreads);
}

// The visitor of a sweep that sizes or fills the extensions' occurrence lists. An entry's value is
// where the type's next occurrence goes.
template <bool kWrites>
struct Lister {
  __device__ void visit(const Window& window, Row row, uint32_t table_index, bool is_first) {
    if (keeps_all) return visit_packed(window, row, table_index);
    if (table_index < kBandWidth && is_first) add_first(window, row, table_index);
  }

  __device__ void visit_packed(const Window& window, Row row, uint32_t table_index) {
    if (keeps_all && !kWrites) {
      if (table_index < kBandWidth && table[table_index].min_start == 0)
        atomicAdd(&table[table_index].value, 1);
      return;
    }
    const Entry entry = entry_at(table, table_index);
    const bool wanted = window.start >= entry.min_start;
    unsigned kept = lanes_alike(wanted, table_index);
    Row min_start = 0;
    if (!keeps_all) {
      const Cleared cleared(kept, window.start, window.start + 1, entry.min_start);
      kept = cleared.lanes;
      min_start = cleared.min_start;
    }
    __syncwarp();
    if (!wanted || (kept >> lane() & 1) == 0) return;
    const unsigned before = __popc(kept & lanes_before());
    if (kWrites) out[entry.value + before] = {window.start, row};
    if (before == 0) table[table_index] = {min_start, entry.value + __popc(kept)};
  }

  __device__ void visit_list(const Window& window, uint32_t table_index, const Row* rows,
                             Row count) {
    if (!keeps_all) return add_first(window, rows[0], table_index);
    Entry& entry = table[table_index];
    if (entry.min_start != 0) return;
    count = gallop(0, count, [&](Row i) { return rows[i] >= window.end; });
    for (Row i = 0; kWrites && i < count; ++i) out[entry.value + i] = {window.start, rows[i]};
    entry.value += count;
  }

  __device__ void add_first(const Window& window, Row row, uint32_t table_index) {
    const Entry entry = table[table_index];
    if (window.start < entry.min_start) return;
    if (kWrites) out[entry.value] = {window.start, row};
    table[table_index] = {window.start + 1, entry.value + 1};
  }

  Entry* table;
  Occurrence* out;
  bool keeps_all;
};

// A slot's cells lie together, so that their running sum lays out its list.
__device__ inline size_t cell_of(const Band& band, uint32_t slot, uint32_t chunk) {
  return band.first_cell + size_t{slot} * band.chunks + chunk;
}

// A sweep that sizes lists begins with clear_sizes() and ends with store_sizes().
__device__ inline void clear_sizes(const Task& task, Entry* table) {
  for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize)
    table[task.slot(i).table_index] = {0, 0};
}

__device__ inline void store_sizes(const Task& task, const Entry* table, uint64_t* sizes) {
  for (uint32_t i = lane(); i < task.band.slots; i += kWarpSize) {
    sizes[cell_of(task.band, i, task.chunk)] = table[task.slot(i).table_index].value;
  }
}

// One warp's sweep around a chunk of an unordered prefix's minimal windows; see matcher.h. The
// rows around 32 windows are packed end to end, and the lanes share them.

// The visitor gets each row as the end of an occurrence, in a Window that has the occurrence's
// start.
template <class Visitor>
class SetSweep {
 public:
  __device__ SetSweep(const Task& task, Workspace& workspace, Visitor& visitor)
      : task_(task), log_(task.sweep.log), table_(workspace.table), visitor_(visitor) {}

  __device__ void run(Row first, Row last) {
    // The caller's lanes have each set a part of the table.
    __syncwarp();
    for (Row base = first; base < last; base += kWarpSize) {
      own_ = base + lane() < last ? surroundings_of(base + lane()) : Surroundings{};
      const Row length = own_.end - own_.begin;
      const bool is_long = length > longest_scan(task_.band.slots);
      const Scanned<Row> lengths = warp_scan(is_long ? 0 : length);
      offset_ = lengths.before;
      Row scanned = 0;
      for (unsigned left = __ballot_sync(kFullWarp, is_long); left != 0; left &= left - 1) {
        const unsigned owner = __ffs(left) - 1;
        const Row before = __shfl_sync(kFullWarp, offset_, owner);
        scan(scanned, before);
        scanned = before;
        look_up(of_lane(owner));
      }
      scan(scanned, lengths.all);
    }
  }

 private:
  __device__ Surroundings surroundings_of(Row index) const {
    const Row floor = index > 0 ? task_.occurrence(index - 1).start : log_.rows.begin;
    const Row ceiling =
        index + 1 < task_.band.list.size ? task_.occurrence(index + 1).end : log_.rows.end;
    const Occurrence own = task_.occurrence(index);
    return Surroundings::of({own.start, own.end}, floor, ceiling, log_.rows.reach);
  }

  __device__ Surroundings of_lane(unsigned owner) const {
    const auto of_owner = [owner](Row value) { return __shfl_sync(kFullWarp, value, owner); };
    return {{of_owner(own_.window.first), of_owner(own_.window.last)},
            of_owner(own_.begin),
            of_owner(own_.end),
            of_owner(own_.sequence_begin)};
  }

  __device__ Window with_start(const Surroundings& around, Row row) const {
    return {around.begin, around.end, log_.rows.moment_begin[lesser(row, around.window.first)],
            around.sequence_begin};
  }

  // Visits the packed rows [begin, end).
  __device__ void scan(Row begin, Row end) {
    for (Row base = begin; base < end; base += kWarpSize) {
      const Row position = base + lane();
      unsigned owner = 0;
      for (unsigned step = kWarpSize / 2; step > 0; step /= 2) {
        if (__shfl_sync(kFullWarp, offset_, owner + step) <= position) owner += step;
      }
      const Surroundings around = of_lane(owner);
      const Row row = around.begin + position - __shfl_sync(kFullWarp, offset_, owner);
      const bool has_row = position < end;
      visitor_.visit_packed(has_row ? with_start(around, row) : Window{},
                            greater(row, around.window.last),
                            task_.table_index_of(has_row ? __ldg(log_.tags + row) : kNoTag));
      __syncwarp();
    }
  }

  // Of each extension's rows, only the first that clears its min_start can count.
  __device__ void look_up(const Surroundings& around) {
    const Row* rows = log_.lists.rows_by_type;
    for (uint32_t i = lane(); i < task_.band.slots; i += kWarpSize) {
      const Slot slot = task_.slot(i);
      const Row min_start = table_[slot.table_index].min_start;
      const Row end = log_.lists.type_begin[slot.event + 1];
      const Row at = bisect<Row>(log_.lists.type_begin[slot.event], end, [&](Row other) {
        return rows[other] >= around.begin && log_.rows.moment_begin[rows[other]] >= min_start;
      });
      if (at == end || rows[at] >= around.end) continue;
      visitor_.count(with_start(around, rows[at]), greater(rows[at], around.window.last),
                     slot.table_index);
    }
    __syncwarp();
  }

  const Task& task_;
  const DeviceLog& log_;
  const Entry* table_;
  Visitor& visitor_;
  Surroundings own_{};
  Row offset_ = 0;  // of own_ among the packed rows
};

}  // namespace pgp::gpu::episodes
