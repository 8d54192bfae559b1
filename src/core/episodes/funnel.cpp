// An occurrence of the first r + 1 items holds one of the first r, which is nowhere earlier than
// their earliest. So one run of the matcher, whose cursors never move back, passes through the
// earliest occurrence of each beginning in turn.
#include "core/episodes/funnel.h"

#include "core/episodes/counter.h"
#include "core/exec/loops.h"

namespace pgp::episodes {
namespace {

// The matcher's watcher. It keeps the longest occurrence so far, and refuses a step across an
// excluded event.
class JourneyWatcher {
 public:
  JourneyWatcher(Call& call, const Timeline& timeline, std::span<const Exclusion> without,
                 size_t size)
      : call_(call), timeline_(timeline), without_(without), items_(size, Item{}) {
    for (size_t i = 0; i < without.size(); ++i) {
      if (i % kRowsPerCheck == 0) call.check();
      if (without[i].after >= size) break;
      Item& item = items_[without[i].after];
      if (item.excluded++ == 0) item.first_excluded = i;
    }
  }

  Row offer(uint32_t index, Row row) {
    if (index > 0 && items_[index - 1].excluded > 0) {
      const Row barrier = last_excluded(index - 1, row);
      if (barrier != kNoRow) return timeline_.moment_begin[barrier];
    }
    items_[index].row = row;
    first_moved_ = std::min(first_moved_, index);
    if (index == reached_) {
      for (++reached_; first_moved_ < reached_; ++first_moved_) {
        items_[first_moved_].kept = items_[first_moved_].row;
      }
    }
    return kNoRow;
  }

  void end_sequence(Code sequence, size_t least_reached, Journeys& found) {
    const uint32_t reached = std::exchange(reached_, 0);
    if (reached < least_reached) return;
    found.journeys.push_back({sequence, reached});
    Row* rows = found.rows.extend(reached);
    for (uint32_t i = 0; i < reached; ++i) rows[i] = items_[i].kept;
  }

 private:
  static constexpr size_t kRowsPerCheck = 1 << 16;

  struct Item {
    Row row;      // where the matcher has it now
    Row kept;     // in the longest occurrence
    Row cleared;  // no excluded event lies between `row` and here
    size_t first_excluded;
    size_t excluded;
  };

  // The last row with an excluded event that is later than the item and earlier than `next`, or
  // kNoRow. An item looks at each row once.
  Row last_excluded(uint32_t index, Row next) {
    Item& item = items_[index];
    const auto excluded = without_.subspan(item.first_excluded, item.excluded);
    const Row end = timeline_.moment_begin[next];
    const Row begin = std::max(std::exchange(item.cleared, end), item.row + 1);
    for (Row row = end; row-- > begin && timeline_.moment_begin[row] > item.row;) {
      if (++visited_ % kRowsPerCheck == 0) call_.check();
      if (std::ranges::binary_search(excluded, timeline_.events[row], {}, &Exclusion::event)) {
        return row;
      }
    }
    return kNoRow;
  }

  Call& call_;
  const Timeline& timeline_;
  std::span<const Exclusion> without_;
  Buffer<Item> items_;
  uint32_t reached_ = 0;
  uint32_t first_moved_ = 0;  // since the longest occurrence was kept
  size_t visited_ = 0;
};

}  // namespace

Journeys follow_funnel(Call& call, const EventLog& log, const FunnelRequest& request) {
  call.begin_phase("finding occurrences");
  const Timeline& timeline = log.timeline();
  const auto is_absent = [&](Code code) { return event_of(code) >= timeline.types(); };
  const std::span<const Code> pattern(request.pattern.begin(),
                                      std::ranges::find_if(request.pattern, is_absent));
  if (pattern.size() < request.least_reached) return {};
  const LogView view(call, log, {request.limits, Frequency::kSequences});
  call.note_kernel("cursors");

  // A task takes the sequences that begin among its rows. It finds their reach by itself, which
  // then stays in the CPU's cache, while that of the whole log would be fresh memory for every new
  // limit.
  Vector<Buffer<Reach>> reaches(call.threads());
  const size_t grain = std::max({size_t{1} << 14, pattern.size(), request.without.size()});
  const size_t tasks = ceil_div(timeline.rows(), grain);
  Vector<Buffer<Journey>> journeys(tasks);
  Vector<Buffer<Row>> rows(tasks);
  call.parallel_ranges(timeline.rows(), grain, [&](size_t from, size_t to, unsigned thread) {
    const Buffer<Row>& begins = timeline.sequence_begin;
    auto sequence = static_cast<Code>(std::ranges::lower_bound(begins, from) - begins.begin());
    const Row begin = begins[sequence];
    const Row end = *std::ranges::lower_bound(begins, to);
    if (begin == end) return;
    Reach* reach = reaches[thread].reuse_for(end - begin);
    call.parallel_ranges(end - begin, 1 << 17, [&](size_t first, size_t last, unsigned) {
      fill_reach(timeline, request.limits, begin + first, begin + last, reach + first);
    });
    HostMatcher host(call, view, {reach - begin, timeline.moment_begin.data(), begin, end});
    auto matcher = host.open(pattern.first(pattern.size() - 1), pattern.back(), begin);
    JourneyWatcher watcher(call, timeline, request.without, pattern.size());
    Journeys found;
    for (; begins[sequence] < end; ++sequence) {
      matcher.follow(begins[sequence], begins[sequence + 1], watcher);
      watcher.end_sequence(sequence, request.least_reached, found);
    }
    journeys[from / grain] = std::move(found.journeys);
    rows[from / grain] = std::move(found.rows);
    call.set_progress(static_cast<double>(end) / timeline.rows());
  });
  call.add_slices(1);
  return {join_buffers(call, journeys), join_buffers(call, rows)};
}

}  // namespace pgp::episodes
