// One warp's sweep around a chunk of an unordered prefix's minimal windows; see set_windows.h. The
// rows around 32 windows are packed end to end, and the lanes share them.
#pragma once

#include "core/episodes/set_windows.h"
#include "cuda/episodes/sweep.cuh"

namespace pgp::gpu::episodes {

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
