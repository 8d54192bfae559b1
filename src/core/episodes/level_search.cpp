// Finds frequent episodes size by size (Mannila, Toivonen and Verkamo, 1997).
#include <algorithm>

#include "core/episodes/explosion.h"

namespace pgp::episodes {
namespace {

// A level of this many episodes is a reason to look ahead.
constexpr size_t kAlarmingLevel = 5000;

class LevelSearch {
 public:
  LevelSearch(SearchContext& search, FunctionRef<void(const PatternList&)> found)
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
    if (level_[0].codes.size() + 1 < search_.request().selection.max_size) {
      candidates.set_grows_from(search_.least_count());
    }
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
    const bool by_suffix = search_.is_exhaustive();
    leave_out(prefix, by_suffix ? 0 : prefix.size() - 1, stem_);
    if (!by_suffix && (stem_.empty() || !search_.request().counting.parts_bound_the_count())) {
      list = &events_;
      stem_.clear();
    }
    const auto stem_of = [&](size_t i) { return (*list)[i].codes.first(stem_.size()); };
    const size_t first = bisect<size_t>(0, list->size(), [&](size_t i) {
      return !std::ranges::lexicographical_compare(stem_of(i), stem_);
    });
    const size_t end = bisect<size_t>(
        first, list->size(), [&](size_t i) { return !std::ranges::equal(stem_of(i), stem_); });
    const auto code_at = [&](size_t i) { return (*list)[i].codes.back(); };
    const auto followers = search_.followers().of(prefix, search_.least_count(), end - first);
    // If the stem lacks all of the prefix's last step, what joins that step follows the stem.
    const bool has_last_step = !stem_.empty() && (by_suffix || joins(prefix.back()));

    extensions_.clear();
    for (const Code mark : search_.marks()) {
      const Code stem_mark = has_last_step ? mark : 0;
      const auto offer = [&](Code event) {
        if (search_.may_extend(prefix, event | mark)) extensions_.push_back(event | mark);
      };
      if (followers) {
        for (const Code event : *followers) {
          const Code code = event | stem_mark;
          const size_t i = bisect<size_t>(first, end, [&](size_t j) { return code_at(j) >= code; });
          if (i < end && code_at(i) == code) offer(event);
        }
      } else {
        for (size_t i = first; i < end; ++i) {
          if ((code_at(i) & kJoins) == stem_mark) offer(event_of(code_at(i)));
        }
      }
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

  SearchContext& search_;
  FunctionRef<void(const PatternList&)> found_;
  PatternList events_;
  PatternList level_;  // in lexicographic order
  PatternList next_;
  PatternList results_;
  Buffer<Code> stem_;
  Buffer<Code> extensions_;
  uint64_t taken_ = 0;  // frequent episodes, wanted or not
};

}  // namespace

void search_by_levels(SearchContext& search, double min_confidence,
                      FunctionRef<void(const PatternList&)> found) {
  LevelSearch(search, found).run(min_confidence);
}

}  // namespace pgp::episodes
