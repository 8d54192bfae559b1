#include <numeric>

#include "core/exec/sort.h"
#include "cuda/common/launch.cuh"
#include "cuda/episodes/kernels.h"

namespace pgp::gpu::episodes {
namespace {

// This limit keeps each launch short on a slow GPU.
constexpr size_t kRowsPerLaunch = 1 << 24;

// An address at which element `first` is the buffer's first.
template <class T>
T* numbered_from(const DeviceBuffer<T>& buffer, Row first) {
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(buffer.data()) - first * sizeof(T));
}

Row first_tag(Row begin) { return begin / kTagGroup * kTagGroup; }

__global__ void make_tags(const Code* events, const Code* rank_of_type, Row begin, Row end,
                          Row first, size_t count, uint32_t* tags) {
  if (global_thread() >= count) return;
  const Row row = first + global_thread();
  uint32_t tag = kNoTag;
  if (row >= begin && row < end) {
    uint32_t since = 0;
    while (since < kMaxRecency &&
           (row - begin <= since || events[row - since - 1] != events[row])) {
      ++since;
    }
    tag = rank_of_type[events[row]] << kRecencyBits | since;
  }
  tags[row] = tag;
}

// `sequence_begin` has the sequences that the slice touches, and then the slice's end.
__global__ void make_reach(const int64_t* times, const Row* moment_begin, const Row* sequence_begin,
                           Row sequences, Limits limits, Row first, size_t count, Reach* reach) {
  if (global_thread() >= count) return;
  const Row row = first + global_thread();
  const Row next = bisect<Row>(1, sequences, [&](Row i) { return sequence_begin[i] > row; });
  reach[row] = reach_of(row, {0, 0, 0, sequence_begin[next - 1]}, sequence_begin[next], times,
                        moment_begin, limits);
}

template <class Launch>
void in_launches(Call& call, Row first, size_t count, const Launch& launch_rows) {
  for (size_t done = 0; done < count; done += kRowsPerLaunch) {
    if (done > 0) lease_of(call).compute().wait(call);
    launch_rows(static_cast<Row>(first + done), std::min(kRowsPerLaunch, count - done));
  }
}

template <class T>
DeviceBuffer<T> upload(Call& call, const Buffer<T>& values, size_t begin, size_t end) {
  return DeviceBuffer<T>(call, std::span(values.data() + begin, end - begin));
}

}  // namespace

struct LogSlice::Ranks : Derived {
  Ranks(Call& call, const Timeline& timeline) : of_type(timeline.types()) {
    Buffer<Code> types(timeline.types());
    std::iota(types.begin(), types.end(), 0);
    radix_sort(call, types, 32, [&](Code type) { return kNoCode - timeline.rows_of(type).size(); });
    call.parallel_ranges(types.size(), 1 << 16, [&](size_t begin, size_t end, unsigned) {
      for (size_t rank = begin; rank < end; ++rank) of_type[types[rank]] = rank;
    });
  }
  size_t host_bytes() const override { return of_type.bytes(); }

  Buffer<Code> of_type;
};

struct LogSlice::Events : GpuCopy {
  Events(Call& call, const Timeline& timeline, const Ranks& ranks, Row begin, Row end)
      : GpuCopy(call),
        times(upload(call, timeline.times, begin, end)),
        moment_begin(upload(call, timeline.moment_begin, begin, end)),
        rank_of_type(call, ranks.of_type),
        tags(call, round_up(end, kTagGroup) - first_tag(begin)) {
    const Code first = timeline.sequence_of(begin);
    Buffer<Row> bounds(std::span(timeline.sequence_begin)
                           .subspan(first, timeline.sequence_of(end - 1) + 1 - first));
    bounds.push_back(end);
    sequence_begin = DeviceBuffer<Row>(call, bounds);

    const DeviceBuffer<Code> events = upload(call, timeline.events, begin, end);
    in_launches(call, first_tag(begin), tags.size(), [&](Row row, size_t count) {
      launch(call, make_tags, grid_for(count), numbered_from(events, begin), rank_of_type.data(),
             begin, end, row, count, numbered_from(tags, first_tag(begin)));
    });
    upload_lists(call, timeline, begin, end);
  }

  void upload_lists(Call& call, const Timeline& timeline, Row begin, Row end) {
    if (end - begin == timeline.rows()) {
      host_type_begin.append(timeline.type_begin);
      rows_by_type = DeviceBuffer<Row>(call, timeline.rows_by_type);
    } else {
      Buffer<Row> rows;
      rows.reserve(end - begin);
      host_type_begin.push_back(0);
      for (Code type = 0; type < timeline.types(); ++type) {
        call.check();
        const std::span<const Row> all = timeline.rows_of(type);
        rows.append({std::ranges::lower_bound(all, begin), std::ranges::lower_bound(all, end)});
        host_type_begin.push_back(rows.size());
      }
      rows_by_type = DeviceBuffer<Row>(call, rows);
    }
    type_begin = DeviceBuffer<Row>(call, host_type_begin);
  }

  size_t host_bytes() const override { return host_type_begin.bytes(); }
  size_t gpu_bytes() const override {
    return times.bytes() + moment_begin.bytes() + rank_of_type.bytes() + tags.bytes() +
           sequence_begin.bytes() + rows_by_type.bytes() + type_begin.bytes();
  }

  DeviceBuffer<int64_t> times;
  DeviceBuffer<Row> moment_begin;
  DeviceBuffer<Code> rank_of_type;
  DeviceBuffer<uint32_t> tags;
  DeviceBuffer<Row> sequence_begin;
  DeviceBuffer<Row> rows_by_type;
  DeviceBuffer<Row> type_begin;
  Buffer<Row> host_type_begin;
};

struct LogSlice::Reaches : GpuCopy {
  Reaches(Call& call, const Events& events, const Limits& limits, Row begin, Row end)
      : GpuCopy(call), by_row(call, end - begin) {
    in_launches(call, begin, by_row.size(), [&](Row row, size_t count) {
      launch(call, make_reach, grid_for(count), numbered_from(events.times, begin),
             numbered_from(events.moment_begin, begin), events.sequence_begin.data(),
             static_cast<Row>(events.sequence_begin.size() - 1), limits, row, count,
             numbered_from(by_row, begin));
    });
  }
  size_t gpu_bytes() const override { return by_row.bytes(); }

  DeviceBuffer<Reach> by_row;
};

LogSlice::LogSlice(Call& call, const LogView& view, Row begin, Row end) {
  DerivedStore& derived = view.log().derived();
  const Timeline& timeline = view.timeline();
  // A slice does not divide a moment.
  assert(begin < end && timeline.moment_begin[begin] == begin);
  assert(end == timeline.rows() || timeline.moment_begin[end] == end);
  ranks_ = derived.find_or_make<Ranks>(call, {},
                                       [&] { return std::make_shared<Ranks>(call, timeline); });
  const auto make_events = [&] {
    return std::make_shared<Events>(call, timeline, *ranks_, begin, end);
  };
  const auto make_reaches = [&] {
    return std::make_shared<Reaches>(call, *events_, view.counting().limits, begin, end);
  };
  if (end - begin == timeline.rows()) {
    events_ = find_or_upload<Events>(call, derived, view.timeline_variant(), make_events);
    reaches_ = find_or_upload<Reaches>(call, derived, view.limits_variant(), make_reaches);
  } else {
    events_ = make_events();
    reaches_ = make_reaches();
  }
  log_ = {{numbered_from(reaches_->by_row, begin), numbered_from(events_->moment_begin, begin),
           begin, end},
          {events_->rows_by_type.data(), events_->type_begin.data()},
          numbered_from(events_->tags, first_tag(begin)),
          events_->rank_of_type.data()};
}

bool LogSlice::is_resident(const LogView& view) {
  return view.log().derived().find<Events>(view.timeline_variant()) &&
         view.log().derived().find<Reaches>(view.limits_variant());
}

std::span<const Code> LogSlice::rank_of_type() const { return ranks_->of_type; }
std::span<const Row> LogSlice::type_begin() const { return events_->host_type_begin; }

}  // namespace pgp::gpu::episodes
