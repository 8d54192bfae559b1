// Finds frequent episodes size by size (Mannila, Toivonen and Verkamo, 1997).
#include <algorithm>

#include "core/episodes/explosion.h"

namespace pgp::episodes {
namespace {

// A level of this many episodes is a reason to look ahead.
constexpr size_t kAlarmingLevel = 5000;

class LevelSearch {
 public:
  LevelSearch(Search& search, FunctionRef<void(const PatternList&)> found)
      : search_(search), found_(found), events_(search.count_events()) {}

  void run(double min_confidence) {
    for (size_t i = 0; i < events_.size(); ++i) {
      search_.call().check();
      if (search_.may_begin_with(events_[i].codes[0])) take(events_[i]);
    }
    hand_over();
    for (size_t alarming = kAlarmingLevel; !next_.empty();) {
      level_ = std::exchange(next_, {});
      show_progress(0);
      if (level_.size() >= alarming) {
        search_.check_limit(fewest_results_beyond(search_, events_, level_, min_confidence));
        alarming = 8 * level_.size();
      }
      count_next_level();
    }
  }

 private:
  void count_next_level() {
    Call& call = search_.call();
    const Buffer<uint64_t> ceilings = search_.ceilings(level_);
    Candidates candidates;
    for (size_t i = 0; i < level_.size(); ++i) {
      call.check();
      const Pattern prefix = level_[i];
      if (ceilings[i] >= search_.least_count()) {
        candidates.add(prefix.codes, extensions_of(prefix.codes), prefix.count);
      }
      if (!candidates.full() && i + 1 < level_.size()) continue;
      search_.count(candidates, search_.least_count(), [&](const Pattern& found) { take(found); });
      hand_over();
      candidates.clear();
      show_progress(i + 1);
    }
  }

  void show_progress(size_t extended) {
    search_.show_level(level_[0].codes.size() + 1, taken_);
    search_.call().set_progress(static_cast<double>(extended) / static_cast<double>(level_.size()));
  }

  // The last events of the frequent episodes that an extension of `prefix` cannot outnumber: its
  // suffix, if such episodes are searched, or else the one that lacks the prefix's last event.
  std::span<const Code> extensions_of(std::span<const Code> prefix) {
    const PatternList* list = &level_;
    std::span<const Code> stem = prefix.subspan(1);
    if (search_.is_anchored()) {
      stem = prefix.first(prefix.size() - 1);
      if (stem.empty() || !search_.request().counting.parts_bound_the_count()) {
        list = &events_;
        stem = {};
      }
    }
    const auto stem_of = [&](size_t i) { return (*list)[i].codes.first(stem.size()); };
    const size_t first = bisect<size_t>(0, list->size(), [&](size_t i) {
      return !std::ranges::lexicographical_compare(stem_of(i), stem);
    });
    const size_t end = bisect<size_t>(
        first, list->size(), [&](size_t i) { return !std::ranges::equal(stem_of(i), stem); });
    const auto event_at = [&](size_t i) { return (*list)[i].codes.back(); };
    extensions_.clear();
    const auto offer = [&](Code event) {
      if (search_.may_extend(prefix, event)) extensions_.push_back(event);
    };
    if (const auto followers = search_.followers().of(prefix, search_.least_count(), end - first)) {
      for (const Code event : *followers) {
        const size_t i = bisect<size_t>(first, end, [&](size_t j) { return event_at(j) >= event; });
        if (i < end && event_at(i) == event) offer(event);
      }
    } else {
      for (size_t i = first; i < end; ++i) offer(event_at(i));
    }
    return extensions_;
  }

  void take(const Pattern& pattern) {
    ++taken_;
    if (search_.is_wanted(pattern.codes)) results_.add(search_.oriented(pattern));
    if (search_.may_grow(pattern.codes)) next_.add(pattern);
  }

  void hand_over() {
    if (!results_.empty()) found_(std::exchange(results_, {}));
  }

  Search& search_;
  FunctionRef<void(const PatternList&)> found_;
  PatternList events_;
  PatternList level_;  // in lexicographic order
  PatternList next_;
  PatternList results_;
  Buffer<Code> extensions_;
  uint64_t taken_ = 0;  // frequent episodes, wanted or not
};

}  // namespace

void search_by_levels(Search& search, double min_confidence,
                      FunctionRef<void(const PatternList&)> found) {
  LevelSearch(search, found).run(min_confidence);
}

}  // namespace pgp::episodes
