#include "core/episodes/search.h"

#include <algorithm>

namespace pgp::episodes {
namespace {

// Where one more item fits into a sequential pattern, in one sequence. Each step can take any
// moment that holds it from its earliest to its latest, so those two settle what fits around the
// step (Wang and Han, 2004). There must be no max_gap.

struct RowRange {
  Row begin;
  Row end;
};

// A point is where an item is inserted: 2j as a step of its own before step j, and 2j + 1 in step
// j. A frame is a stretch of max_span that no other contains, so every occurrence lies in one.
// Without a max_span the frame is the whole sequence.
class Insertions {
 public:
  // Which moments the last step may take.
  enum class Ending { kAny, kEarliest };

  Insertions(Call& call, const Timeline& timeline, const Reach* reach)
      : call_(call), timeline_(timeline), reach_(reach) {}

  // The pattern must outlive its use.
  void open_pattern(std::span<const Code> pattern, Ending ending) {
    ending_ = ending;
    steps_.clear();
    for (size_t first = 0, end = 1; end <= pattern.size(); ++end) {
      if (end < pattern.size() && joins(pattern[end])) continue;
      steps_.push_back({pattern.subspan(first, end - first), 0, 0, 0});
      first = end;
    }
  }

  void open_sequence(RowRange rows) {
    sequence_ = rows;
    frame_ = {rows.begin, rows.begin};
    for (Step& step : steps_) step.earliest = step.latest = step.searched = rows.begin;
  }

  // Moves to the sequence's next frame that has an occurrence, if there is one.
  bool next_frame() {
    // No frame that ends at or before `passed` is of any more use.
    for (Row passed = frame_.end; passed < sequence_.end;) {
      call_.check();
      frame_.begin = gallop(frame_.begin, sequence_.end,
                            [&](Row row) { return reach_[row].span_end > passed; });
      frame_.end = reach_[frame_.begin].span_end;
      if (!find_earliest()) break;
      passed = steps_.back().earliest;
      if (passed >= frame_.end) continue;
      find_latest();
      return true;
    }
    frame_.end = sequence_.end;
    return false;
  }

  size_t points() const { return 2 * steps_.size() + 1; }
  // The items that the pattern has at a point already.
  std::span<const Code> items_at(size_t point) const {
    return point % 2 == 1 ? steps_[point / 2].items : std::span<const Code>();
  }

  // In the current frame, the rows among which a point's items lie. Neither end decreases from one
  // frame to the next.
  RowRange bounds_of(size_t point) const {
    const size_t step = point / 2;
    if (point % 2 == 1) return {steps_[step].earliest, moment_end(steps_[step].latest)};
    const Row begin = step == 0 ? frame_.begin : reach_[steps_[step - 1].earliest].after;
    if (step == steps_.size()) return {begin, std::max(begin, frame_.end)};
    const Row next = steps_[step].latest;
    return {begin, gallop_back(begin, next, [&](Row row) { return reach_[row].after > next; })};
  }

  Row frame_end() const { return frame_.end; }

  // Calls visit(rows) with the rows within `bounds` whose items fit the point.
  template <class Visit>
  void for_each_fit(size_t point, RowRange bounds, const Visit& visit) {
    if (point % 2 == 0) return visit(bounds);
    while ((bounds.begin = first_moment(items_at(point), bounds)) != kNoRow) {
      const Row end = moment_end(bounds.begin);
      visit(RowRange{bounds.begin, end});
      bounds.begin = end;
    }
  }

 private:
  // Moments go by their first row.
  struct Step {
    std::span<const Code> items;
    Row earliest;
    Row latest;
    Row searched;  // the latest was sought before this row
  };

  Row moment_end(Row row) const {
    return end_of_moment(timeline_.moment_begin.data(), row, timeline_.rows());
  }

  // Whether `row` has the first of the items, and its moment the others.
  bool begins_at(std::span<const Code> items, Row row) {
    if (++rows_seen_ % 65536 == 0) call_.check();
    const Code* events = timeline_.events.data();
    if (events[row] != event_of(items[0])) return false;
    if (items.size() == 1) return true;
    call_.check();
    return std::ranges::includes(std::span(events + row, events + moment_end(row)), items, {}, {},
                                 event_of);
  }

  // The first and the last of the moments that hold the items; kNoRow if there is none.
  Row first_moment(std::span<const Code> items, RowRange rows) {
    for (Row row = rows.begin; row < rows.end; ++row) {
      if (begins_at(items, row)) return timeline_.moment_begin[row];
    }
    return kNoRow;
  }

  Row last_moment(std::span<const Code> items, RowRange rows) {
    for (Row row = rows.end; row > rows.begin; --row) {
      if (begins_at(items, row - 1)) return timeline_.moment_begin[row - 1];
    }
    return kNoRow;
  }

  // This search looks beyond the frame, so that the next frame can begin where the search ends.
  bool find_earliest() {
    Row from = frame_.begin;
    for (Step& step : steps_) {
      step.earliest = first_moment(step.items, {std::max(from, step.earliest), sequence_.end});
      if (step.earliest == kNoRow) return false;
      from = reach_[step.earliest].after;
    }
    return true;
  }

  void find_latest() {
    Row end = ending_ == Ending::kAny ? frame_.end : moment_end(steps_.back().earliest);
    for (size_t index = steps_.size(); index-- > 0;) {
      Step& step = steps_[index];
      const Row found = last_moment(step.items, {std::exchange(step.searched, end), end});
      if (found != kNoRow) step.latest = found;
      end = gallop_back(sequence_.begin, step.latest,
                        [&](Row row) { return reach_[row].after > step.latest; });
    }
  }

  Call& call_;
  const Timeline& timeline_;
  const Reach* reach_;
  Ending ending_ = Ending::kAny;
  Buffer<Step> steps_;
  RowRange sequence_{};
  RowRange frame_{};
  unsigned rows_seen_ = 0;
};

}  // namespace

// The two tests for an item that always fits keep the items that have fitted so far. Mostly none is
// left after a few sequences.
class Closure::Inspector {
 public:
  Inspector(Call& call, const LogView& view, const LogRange& log)
      : call_(call),
        timeline_(view.timeline()),
        reach_(log.reach),
        matcher_(call, view, log),
        insertions_(call, timeline_, log.reach),
        marks_(filled_buffer(call, timeline_.types(), Mark{})) {}

  bool is_closed(std::span<const Code> pattern) {
    open(pattern, Insertions::Ending::kAny);
    matcher_.for_each_sequence(pattern, [&](Row begin, Row end) {
      add_bounds({begin, end});
      for (size_t point = 0; point < insertions_.points(); ++point) {
        keep_fitting(point, bounds_[point]);
        bounds_[point].clear();
      }
      return has_fitting();
    });
    return !has_fitting();
  }

  bool is_dead_end(std::span<const Code> pattern) {
    open(pattern, Insertions::Ending::kEarliest);
    const size_t last_step = insertions_.points() - 2;
    fitting_[last_step + 1].is_known = true;
    for_each_frame(pattern, [&] {
      for (size_t point = 0; point < last_step; ++point) keep_fitting_in_frame(point);
      keep_beside_every_end(last_step);
      // The search itself adds the items that sort after the last one, so they prove no dead end.
      keep_if(fitting_[last_step].items,
              [&](Code item) { return item < event_of(pattern.back()); });
    });
    return has_fitting();
  }

  // An item that joins or follows the prefix in every frame can be inserted before any extension
  // that always comes after that item. Such an extension makes a dead end.
  void drop_dead_ends(std::span<const Code> prefix, Buffer<Code>& extensions) {
    open(prefix, Insertions::Ending::kEarliest);
    const size_t end = insertions_.points() - 1;
    const size_t last_step = end - 1;
    for (size_t point = 0; point < last_step; ++point) fitting_[point].is_known = true;
    for_each_frame(prefix, [&] {
      keep_beside_every_end(last_step);
      keep_fitting_in_frame(end);
    });
    if (!fitting_[last_step].items.empty()) {
      const Code joiner = std::ranges::min(fitting_[last_step].items);
      keep_if(extensions, [&](Code code) { return joins(code) && event_of(code) <= joiner; });
    } else if (!fitting_[end].items.empty()) {
      const std::span<const Row> follower = timeline_.rows_of(fitting_[end].items[0]);
      begin_round(end);
      for_each_frame(prefix, [&] {
        const RowRange rest = insertions_.bounds_of(end);
        const Row after = reach_[*std::ranges::lower_bound(follower, rest.begin)].after;
        mark_fits(end, {rest.begin, std::min(rest.end, after)}, [](Code, Mark&) {});
      });
      keep_if(extensions, [&](Code code) { return joins(code) || marks_[code].round == round_; });
    }
  }

  bool is_maximal(std::span<const Code> pattern, uint64_t least) {
    open(pattern, Insertions::Ending::kAny);
    matcher_.for_each_sequence(pattern, [&](Row begin, Row end) {
      add_bounds({begin, end});
      return true;
    });
    for (size_t point = 0; point < insertions_.points(); ++point) {
      if (most_sequences_at(point) >= least) return false;
    }
    return true;
  }

 private:
  struct Mark {
    uint64_t round = 0;  // in which the item was last seen
    Row sequences = 0;
  };

  struct Fitting {
    bool is_known = false;  // until then, every item may fit
    Buffer<Code> items;

    bool is_empty() const { return is_known && items.empty(); }
  };

  void open(std::span<const Code> pattern, Insertions::Ending ending) {
    insertions_.open_pattern(pattern, ending);
    const size_t points = insertions_.points();
    fitting_.resize(std::max(fitting_.size(), points));
    bounds_.resize(fitting_.size());
    for (size_t point = 0; point < points; ++point) {
      fitting_[point].is_known = point % 2 == 1 && !timeline_.has_ties;
      fitting_[point].items.clear();
      bounds_[point].clear();
    }
  }

  bool has_fitting() const {
    return !std::ranges::all_of(std::span(fitting_).first(insertions_.points()),
                                &Fitting::is_empty);
  }

  // Calls visit() in each frame that has the pattern, for as long as some item may fit.
  template <class Visit>
  void for_each_frame(std::span<const Code> pattern, const Visit& visit) {
    matcher_.for_each_sequence(pattern, [&](Row begin, Row end) {
      insertions_.open_sequence({begin, end});
      while (has_fitting() && insertions_.next_frame()) visit();
      return has_fitting();
    });
  }

  // Adds the bounds of all the sequence's frames, with no row twice.
  void add_bounds(RowRange sequence) {
    insertions_.open_sequence(sequence);
    while (insertions_.next_frame()) {
      for (size_t point = 0; point < insertions_.points(); ++point) {
        if (fitting_[point].is_empty()) continue;
        RowRange own = insertions_.bounds_of(point);
        Buffer<RowRange>& known = bounds_[point];
        if (!known.empty()) own.begin = std::max(own.begin, known.back().end);
        if (own.begin < own.end) known.push_back(own);
      }
    }
  }

  // Items that the step has already do not count.
  void begin_round(size_t point) {
    ++round_;
    for (const Code code : insertions_.items_at(point)) marks_[event_of(code)].round = round_;
  }

  // Calls visit(item, its mark as it was) for the items that are new to this round.
  template <class Visit>
  void mark_fits(size_t point, RowRange bounds, const Visit& visit) {
    call_.check();
    insertions_.for_each_fit(point, bounds, [&](RowRange rows) {
      const std::span events(timeline_.events.data() + rows.begin, rows.end - rows.begin);
      for_each_chunk(call_, events, [&](std::span<const Code> chunk) {
        for (const Code item : chunk) {
          if (marks_[item].round == round_) continue;
          visit(item, marks_[item]);
          marks_[item].round = round_;
        }
      });
    });
  }

  template <class Keeps>
  static void keep_if(Buffer<Code>& items, const Keeps& keeps) {
    const auto goes = [&](Code item) { return !keeps(item); };
    items.resize(std::remove_if(items.begin(), items.end(), goes) - items.begin());
  }

  // Keeps the items that fit the point within any of the bounds.
  void keep_fitting(size_t point, std::span<const RowRange> bounds) {
    Fitting& fitting = fitting_[point];
    if (fitting.is_empty()) return;
    begin_round(point);
    for (const RowRange rows : bounds) {
      mark_fits(point, rows, [&](Code item, Mark& /*mark*/) {
        if (!fitting.is_known) fitting.items.push_back(item);
      });
    }
    fitting.is_known = true;
    keep_if(fitting.items, [&](Code item) { return marks_[item].round == round_; });
  }

  void keep_fitting_in_frame(size_t point) {
    const RowRange bounds = insertions_.bounds_of(point);
    keep_fitting(point, {&bounds, 1});
  }

  // The last step may yet grow, and then move to any later moment of the frame that holds it.
  void keep_beside_every_end(size_t point) {
    if (fitting_[point].is_empty()) return;
    const RowRange bounds{insertions_.bounds_of(point).begin, insertions_.frame_end()};
    insertions_.for_each_fit(point, bounds, [&](RowRange moment) {
      keep_fitting(point, {&moment, 1});
    });
  }

  // The count of the commonest pattern that has one more item at this point.
  Row most_sequences_at(size_t point) {
    const uint64_t earlier_rounds = round_;
    Row sequence = kNoRow;
    Row most = 0;
    for (const RowRange rows : bounds_[point]) {
      const Row own = reach_[rows.begin].sequence_begin;
      if (std::exchange(sequence, own) != own) begin_round(point);
      mark_fits(point, rows, [&](Code /*item*/, Mark& mark) {
        mark.sequences = mark.round > earlier_rounds ? mark.sequences + 1 : 1;
        most = std::max(most, mark.sequences);
      });
    }
    return most;
  }

  Call& call_;
  const Timeline& timeline_;
  const Reach* reach_;
  HostMatcher matcher_;
  Insertions insertions_;
  Buffer<Mark> marks_;  // by item
  uint64_t round_ = 0;
  // By point.
  Vector<Fitting> fitting_;
  Vector<Buffer<RowRange>> bounds_;
};

Closure::Closure(Call& call, const LogView& view) : call_(call), view_(view) {}
Closure::~Closure() = default;

Closure::Inspector& Closure::inspector_of(unsigned thread, const LogRange& log) {
  std::unique_ptr<Inspector>& inspector = inspectors_[thread];
  if (!inspector) inspector = std::make_unique<Inspector>(call_, view_, log);
  return *inspector;
}

template <class Test>
Buffer<bool> Closure::test_each(const PatternList& patterns, const Test& test) {
  Buffer<bool> flags(patterns.size());
  if (patterns.empty()) return flags;
  const LogRange log = view_.log_range(call_);
  inspectors_.resize(std::max<size_t>(inspectors_.size(), call_.threads()));
  const size_t grain = std::clamp<size_t>(patterns.size() / (size_t{16} * call_.threads()), 1, 64);
  call_.parallel_ranges(patterns.size(), grain, [&](size_t first, size_t last, unsigned thread) {
    Inspector& inspector = inspector_of(thread, log);
    for (size_t i = first; i < last; ++i) flags[i] = test(inspector, patterns[i].codes);
  });
  return flags;
}

Buffer<bool> Closure::are_closed(const PatternList& patterns) {
  return test_each(patterns, [](Inspector& own, auto pattern) { return own.is_closed(pattern); });
}

Buffer<bool> Closure::are_maximal(const PatternList& patterns, uint64_t least) {
  return test_each(patterns,
                   [&](Inspector& own, auto pattern) { return own.is_maximal(pattern, least); });
}

Buffer<bool> Closure::are_dead_ends(const PatternList& patterns) {
  return test_each(patterns, [](Inspector& own, auto pattern) { return own.is_dead_end(pattern); });
}

void Closure::drop_dead_ends(std::span<const Code> prefix, Buffer<Code>& extensions) {
  inspectors_.resize(std::max<size_t>(inspectors_.size(), 1));
  inspector_of(0, view_.log_range(call_)).drop_dead_ends(prefix, extensions);
}

PatternList flagged(Call& call, const PatternList& patterns, std::span<const bool> flags) {
  PatternList kept;
  for (size_t i = 0; i < patterns.size(); ++i) {
    call.check();
    if (flags[i]) kept.add(patterns[i]);
  }
  return kept;
}

}  // namespace pgp::episodes
