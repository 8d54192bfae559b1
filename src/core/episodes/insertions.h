// Where one more item fits into a sequential pattern, in one sequence. Each step can take any
// moment that holds it from its earliest to its latest, so those two settle what fits around the
// step (Wang and Han, 2004). There must be no max_gap.
#pragma once

#include "core/episodes/reach.h"
#include "core/episodes/steps.h"
#include "core/episodes/timeline.h"

namespace pgp::episodes {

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
  void open_pattern(std::span<const Code> pattern, Ending ending);
  void open_sequence(RowRange rows);
  // Moves to the sequence's next frame that has an occurrence, if there is one.
  bool next_frame();

  size_t places() const { return 2 * steps_.size() + 1; }
  // The items that the pattern has at a place already.
  std::span<const Code> items_at(size_t place) const {
    return place % 2 == 1 ? steps_[place / 2].items : std::span<const Code>();
  }
  // In the current frame, the rows among which a place's items lie. Neither end decreases from one
  // frame to the next.
  RowRange bounds_of(size_t place) const;
  Row frame_end() const { return frame_.end; }

  // Calls visit(rows) with the rows within `bounds` whose items fit the place.
  template <class Visit>
  void for_each_fit(size_t place, RowRange bounds, const Visit& visit) {
    if (place % 2 == 0) return visit(bounds);
    while ((bounds.begin = first_moment(items_at(place), bounds)) != kNoRow) {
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
  bool begins_at(std::span<const Code> items, Row row);
  // The first and the last of the moments that hold the items; kNoRow if there is none.
  Row first_moment(std::span<const Code> items, RowRange rows);
  Row last_moment(std::span<const Code> items, RowRange rows);
  bool find_earliest();
  void find_latest();

  Call& call_;
  const Timeline& timeline_;
  const Reach* reach_;
  Ending ending_ = Ending::kAny;
  Buffer<Step> steps_;
  RowRange sequence_{};
  RowRange frame_{};
  unsigned rows_seen_ = 0;
};

}  // namespace pgp::episodes
