#include "core/episodes/closure.h"

#include <algorithm>

#include "core/episodes/host_matcher.h"
#include "core/episodes/insertions.h"
#include "core/exec/loops.h"

namespace pgp::episodes {

// The two tests for an item that always fits keep the items that have fitted so far. Mostly none is
// left after a few sequences.
class Closure::Inspector {
 public:
  Inspector(Call& call, const LogView& view, const Stretch& log)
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
      for (size_t place = 0; place < insertions_.places(); ++place) {
        keep_fitting(place, bounds_[place]);
        bounds_[place].clear();
      }
      return has_fitting();
    });
    return !has_fitting();
  }

  bool is_dead_end(std::span<const Code> pattern) {
    open(pattern, Insertions::Ending::kEarliest);
    const size_t last_step = insertions_.places() - 2;
    fitting_[last_step + 1].is_known = true;
    matcher_.for_each_sequence(pattern, [&](Row begin, Row end) {
      insertions_.open_sequence({begin, end});
      while (has_fitting() && insertions_.next_frame()) {
        for (size_t place = 0; place < last_step; ++place) {
          const RowRange bounds = insertions_.bounds_of(place);
          keep_fitting(place, {&bounds, 1});
        }
        keep_beside_every_end(last_step, event_of(pattern.back()));
      }
      return has_fitting();
    });
    return has_fitting();
  }

  bool is_maximal(std::span<const Code> pattern, uint64_t least) {
    open(pattern, Insertions::Ending::kAny);
    matcher_.for_each_sequence(pattern, [&](Row begin, Row end) {
      add_bounds({begin, end});
      return true;
    });
    for (size_t place = 0; place < insertions_.places(); ++place) {
      if (most_sequences_at(place) >= least) return false;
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
    const size_t places = insertions_.places();
    fitting_.resize(std::max(fitting_.size(), places));
    bounds_.resize(fitting_.size());
    for (size_t place = 0; place < places; ++place) {
      fitting_[place].is_known = place % 2 == 1 && !timeline_.has_ties;
      fitting_[place].items.clear();
      bounds_[place].clear();
    }
  }

  bool has_fitting() const {
    return !std::ranges::all_of(std::span(fitting_).first(insertions_.places()),
                                &Fitting::is_empty);
  }

  // Adds the bounds of all the sequence's frames, with no row twice.
  void add_bounds(RowRange sequence) {
    insertions_.open_sequence(sequence);
    while (insertions_.next_frame()) {
      for (size_t place = 0; place < insertions_.places(); ++place) {
        if (fitting_[place].is_empty()) continue;
        RowRange own = insertions_.bounds_of(place);
        Buffer<RowRange>& known = bounds_[place];
        if (!known.empty()) own.begin = std::max(own.begin, known.back().end);
        if (own.begin < own.end) known.push_back(own);
      }
    }
  }

  // Items that the step has already do not count.
  void begin_round(size_t place) {
    ++round_;
    for (const Code code : insertions_.items_at(place)) marks_[event_of(code)].round = round_;
  }

  // Calls visit(item, its mark as it was) for the items that are new to this round.
  template <class Visit>
  void mark_fits(size_t place, RowRange bounds, const Visit& visit) {
    call_.check();
    insertions_.for_each_fit(place, bounds, [&](RowRange rows) {
      const std::span events(timeline_.events.data() + rows.begin, rows.end - rows.begin);
      for_each_piece(call_, events, [&](std::span<const Code> piece) {
        for (const Code item : piece) {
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

  // Keeps the items that fit the place within any of the bounds.
  void keep_fitting(size_t place, std::span<const RowRange> bounds) {
    Fitting& fitting = fitting_[place];
    if (fitting.is_empty()) return;
    begin_round(place);
    for (const RowRange rows : bounds) {
      mark_fits(place, rows, [&](Code item, Mark& /*mark*/) {
        if (!fitting.is_known) fitting.items.push_back(item);
      });
    }
    fitting.is_known = true;
    keep_if(fitting.items, [&](Code item) { return marks_[item].round == round_; });
  }

  // The last step may yet grow, and then move to any later moment of the frame that holds it.
  // Items after `last_item` are such growth themselves.
  void keep_beside_every_end(size_t place, Code last_item) {
    if (fitting_[place].is_empty()) return;
    const RowRange bounds{insertions_.bounds_of(place).begin, insertions_.frame_end()};
    insertions_.for_each_fit(place, bounds, [&](RowRange moment) {
      keep_fitting(place, {&moment, 1});
    });
    keep_if(fitting_[place].items, [&](Code item) { return item < last_item; });
  }

  // The count of the commonest pattern that has one more item at this place.
  Row most_sequences_at(size_t place) {
    const uint64_t earlier_rounds = round_;
    Row sequence = kNoRow;
    Row most = 0;
    for (const RowRange rows : bounds_[place]) {
      const Row own = reach_[rows.begin].sequence_begin;
      if (std::exchange(sequence, own) != own) begin_round(place);
      mark_fits(place, rows, [&](Code /*item*/, Mark& mark) {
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
  // By place.
  Vector<Fitting> fitting_;
  Vector<Buffer<RowRange>> bounds_;
};

Closure::Closure(Call& call, const LogView& view) : call_(call), view_(view) {}
Closure::~Closure() = default;

template <class Test>
Buffer<bool> Closure::test_each(const PatternList& patterns, const Test& test) {
  Buffer<bool> flags(patterns.size());
  if (patterns.empty()) return flags;
  const Stretch log = view_.stretch(call_);
  inspectors_.resize(std::max<size_t>(inspectors_.size(), call_.threads()));
  const size_t grain = std::clamp<size_t>(patterns.size() / (size_t{16} * call_.threads()), 1, 64);
  call_.parallel_ranges(patterns.size(), grain, [&](size_t first, size_t last, unsigned thread) {
    std::unique_ptr<Inspector>& inspector = inspectors_[thread];
    if (!inspector) inspector = std::make_unique<Inspector>(call_, view_, log);
    for (size_t i = first; i < last; ++i) flags[i] = test(*inspector, patterns[i].codes);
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

PatternList flagged(Call& call, const PatternList& patterns, std::span<const bool> flags) {
  PatternList kept;
  for (size_t i = 0; i < patterns.size(); ++i) {
    call.check();
    if (flags[i]) kept.add(patterns[i]);
  }
  return kept;
}

}  // namespace pgp::episodes
