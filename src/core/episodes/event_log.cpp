#include "core/episodes/event_log.h"

namespace pgp::episodes {

void fill_reach(const Timeline& timeline, const Limits& limits, Row begin, Row end, Reach* out) {
  Code sequence = timeline.sequence_of(begin);
  for (Row row = begin; row < end; ++sequence) {
    const Row sequence_end = timeline.sequence_begin[sequence + 1];
    Reach reach{0, 0, 0, timeline.sequence_begin[sequence]};
    for (; row < std::min(end, sequence_end); ++row) {
      if (row == begin || timeline.moment_begin[row] == row) {
        reach = reach_of(row, reach, sequence_end, timeline.times.data(),
                         timeline.moment_begin.data(), limits);
      }
      *out++ = reach;
    }
  }
}

namespace {

double sample_window(const Timeline& timeline, const Limits& limits) {
  const size_t samples = std::min<size_t>(timeline.rows(), 32);
  double total = 0;
  for (size_t i = 0; i < samples; ++i) {
    const auto row = static_cast<Row>((2 * i + 1) * timeline.rows() / (2 * samples));
    Reach reach{};
    fill_reach(timeline, limits, row, row + 1, &reach);
    total += std::max(reach.after, std::min(reach.until, reach.span_end)) - reach.after;
  }
  return samples > 0 ? total / static_cast<double>(samples) : 0;
}

}  // namespace

struct LogView::Reversed : Derived {
  explicit Reversed(Timeline reversed) : timeline(std::move(reversed)) {}
  size_t host_bytes() const override { return timeline.bytes(); }

  Timeline timeline;
};

struct LogView::Reaches : Derived {
  size_t host_bytes() const override { return by_row.bytes(); }

  Buffer<Reach> by_row;
};

LogView::LogView(Call& call, const EventLog& log, const Counting& counting, Direction direction)
    : log_(log), counting_(counting), timeline_(&log.timeline()) {
  if (direction == Direction::kReversed) {
    reversed_ = log.derived().find_or_make<Reversed>(
        call, {}, [&] { return std::make_shared<Reversed>(reverse_of(call, log.timeline())); });
    timeline_ = &reversed_->timeline;
  }
  typical_window_ = sample_window(*timeline_, counting.limits);
}

LogRange LogView::log_range(Call& call) const {
  if (!reaches_) {
    reaches_ = log_.derived().find_or_make<Reaches>(call, limits_variant(), [&] {
      auto made = std::make_shared<Reaches>();
      made->by_row.resize(timeline_->rows());
      call.parallel_ranges(timeline_->rows(), 1 << 17, [&](size_t begin, size_t end, unsigned) {
        fill_reach(*timeline_, counting_.limits, begin, end, &made->by_row[begin]);
      });
      return made;
    });
  }
  return {reaches_->by_row.data(), timeline_->moment_begin.data(), 0, timeline_->rows()};
}

bool LogView::has_log_range() const {
  return reaches_ || log_.derived().find<Reaches>(limits_variant());
}

std::string LogView::timeline_variant() const { return reversed_ ? "reversed" : ""; }

std::string LogView::limits_variant() const {
  const Limits& limits = counting_.limits;
  return concat(timeline_variant(), ' ', limits.max_span, ' ', limits.min_gap, ' ', limits.max_gap,
                limits.contiguous ? " contiguous" : "");
}

}  // namespace pgp::episodes
