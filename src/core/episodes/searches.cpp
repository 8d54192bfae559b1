// The two searches that search.h declares: level by level, and best first.
#include <algorithm>

#include "core/episodes/search.h"

namespace pgp::episodes {

// Finds frequent episodes size by size (Mannila, Toivonen and Verkamo, 1997).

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
      thinned_stems_ = std::exchange(thinned_prefixes_, {});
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
    if (!by_suffix && (stem_.empty() || !search_.request().counting.parts_bound_the_count() ||
                       thinned_stems_.find(stem_).has_value())) {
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
    if (search_.drop_dead_ends(prefix, extensions_)) thinned_prefixes_.add({prefix});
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
  // The prefixes that have lost extensions to drop_dead_ends(), in this level and in the last. The
  // level after a prefix lacks those extensions, though they may be frequent.
  PatternList thinned_prefixes_;
  PatternList thinned_stems_;
  Buffer<Code> stem_;
  Buffer<Code> extensions_;
  uint64_t taken_ = 0;  // frequent episodes, wanted or not
};

}  // namespace

void search_by_levels(SearchContext& search, double min_confidence,
                      FunctionRef<void(const PatternList&)> found) {
  LevelSearch(search, found).run(min_confidence);
}

// Finds the top k episodes by always extending those whose extensions could rank highest. The k-th
// best so far is the threshold, so the call needs none of its own.

namespace {

// Nearer to min_size, counting the extensions is as quick.
constexpr size_t kLeastMissing = 3;
// In sequences that hold min_size so many times over, nearly every occurrence can grow that far.
constexpr size_t kLongEnough = 8;
// A prefix that is so much rarer than the stretches of min_size moments can mostly grow that far.
constexpr uint64_t kRare = 16;

// Minimal windows overlap, and an unordered episode needs no moment for each event.
bool needs_own_moments(const Counting& counting) {
  return counting.ordered && counting.frequency != Frequency::kMinimal;
}

// Bounds counts by the lengths of the sequences. An occurrence of a prefix can grow to min_size
// only if its sequence goes on for long enough. Where sequences are short beside min_size, that
// bounds a count far better than the prefix's own does.
class LengthBound {
 public:
  explicit LengthBound(const SearchContext& search)
      : call_(search.call()),
        timeline_(search.view().timeline()),
        counting_(search.request().counting),
        min_size_(needs_own_moments(counting_) ? search.request().selection.min_size : 1),
        may_join_(search.may_join()) {
    if (min_size_ <= kLeastMissing) return;
    size_t all_moments = 0;
    for (Code sequence = 0; sequence < timeline_.sequences(); ++sequence) {
      size_t moments = 0;
      for (Row row = timeline_.sequence_begin[sequence];
           row < timeline_.sequence_begin[sequence + 1]; ++row) {
        if (row % 65536 == 0) call_.check();
        moments += may_join_ || timeline_.moment_begin[row] == row ? 1 : 0;
      }
      all_moments += moments;
      if (moments < min_size_) continue;
      long_sequences_.push_back(sequence);
      most_ += counting_.frequency == Frequency::kSequences ? 1 : moments / min_size_;
    }
    pays_ = all_moments < kLongEnough * min_size_ * timeline_.sequences();
  }

  // Lowers each episode's ceiling, where that is likely to pay.
  void lower(const PatternList& episodes, std::span<uint64_t> ceilings) const {
    if (!pays_) return;
    const size_t grain = ceil_div(4096, most_ + 1);
    call_.parallel_ranges(episodes.size(), grain, [&](size_t first, size_t last, unsigned) {
      for (size_t i = first; i < last; ++i) {
        const std::span<const Code> prefix = episodes[i].codes;
        if (prefix.size() + kLeastMissing > min_size_ || ceilings[i] * kRare < most_) continue;
        ceilings[i] = std::min(ceilings[i], count_filled(prefix));
      }
    });
  }

 private:
  // The count of `prefix` and then any events up to min_size, under no limits.
  uint64_t count_filled(std::span<const Code> prefix) const {
    const ListSource source{timeline_.rows_by_type.data(), timeline_.type_begin.data()};
    Buffer<Cursor> cursors;
    for (const Code code : prefix) cursors.push_back(source.open(event_of(code)));
    uint64_t count = 0;
    unsigned steps = 0;
    for (const Code sequence : long_sequences_) {
      const Row end = timeline_.sequence_begin[sequence + 1];
      size_t matched = 0;
      for (Row row = timeline_.sequence_begin[sequence]; row < end;) {
        if (++steps % 65536 == 0) call_.check();
        if (matched < prefix.size()) {
          Cursor& cursor = cursors[matched];
          cursor.row = std::max(cursor.row, row);
          source.seek(cursor, end);
          row = cursor.row;
          if (row >= end) break;
        }
        row = may_join_ ? row + 1 : end_of_moment(timeline_.moment_begin.data(), row, end);
        if (++matched < min_size_) continue;
        ++count;
        matched = 0;
        if (counting_.frequency == Frequency::kSequences) break;
      }
    }
    return count;
  }

  Call& call_;
  const Timeline& timeline_;
  const Counting& counting_;
  size_t min_size_;
  bool may_join_;                // then each row counts as a moment
  Buffer<Code> long_sequences_;  // of min_size moments or more
  uint64_t most_ = 0;            // the count of any min_size events
  bool pays_ = false;
};

// An event that joins a step ranks before one that begins the next.
bool comes_before(std::span<const Code> a, std::span<const Code> b) {
  const auto rank = [](Code code) { return code ^ kJoins; };
  return std::ranges::lexicographical_compare(a, b, {}, rank, rank);
}

bool is_better(const Pattern& a, const Pattern& b) {
  const bool is_tie = a.count == b.count && a.codes.size() == b.codes.size();
  return is_tie ? comes_before(a.codes, b.codes) : ranks_before(a, b);
}

class BestFirstSearch : Immovable {
 public:
  explicit BestFirstSearch(SearchContext& search)
      : search_(search),
        length_bound_(search),
        best_(search.request().selection.top_k.value_or(UINT64_MAX), IsBetter{&results_}) {}

  PatternList run() {
    events_ = search_.count_events();
    for (size_t i = 0; i < events_.size(); ++i) {
      search_.call().check();
      if (search_.may_begin_with(events_[i].codes[0])) take(events_[i]);
    }
    // Larger rounds suit the processors; letting them grow slowly bounds the work they waste. Until
    // there is a result nothing else bounds that waste, and the first result may lie many rounds
    // deep.
    for (size_t extended = 0; enqueue_growing();) {
      extended += extend(16 + extended / (results_.empty() ? 16 : 2));
    }

    PatternList results;
    for (size_t index : best_.values()) {
      search_.call().check();
      results.add(results_[index]);
    }
    return results;
  }

 private:
  struct IsBetter {
    bool operator()(size_t a, size_t b) const { return is_better((*results)[a], (*results)[b]); }
    const PatternList* results;
  };

  // The highest rank that anything grown from the open episode may have. `events` is a prefix of
  // all of that.
  struct Promise {
    uint64_t count;
    size_t size;
    std::span<const Code> events;
  };

  Promise promise_of(const Pattern& open) const {
    return {open.count, std::max(open.codes.size() + 1, search_.least_size(open.codes)),
            open.codes};
  }

  bool may_enter(const Promise& promise) const {
    if (best_.kth() == nullptr) return promise.count >= search_.least_count();
    const Pattern worst = results_[*best_.kth()];
    if (promise.count != worst.count) return promise.count > worst.count;
    if (promise.size != worst.codes.size()) return promise.size < worst.codes.size();
    return search_.is_reversed() ||
           !comes_before(worst.codes.first(promise.events.size()), promise.events);
  }

  uint64_t least_count() const {
    return best_.kth() == nullptr ? search_.least_count() : results_[*best_.kth()].count;
  }

  auto less_promising() const {
    return [this](size_t left, size_t right) {
      const Promise a = promise_of(open_[left]);
      const Promise b = promise_of(open_[right]);
      if (a.count != b.count) return a.count < b.count;
      if (a.size != b.size) return a.size > b.size;
      return comes_before(b.events, a.events);
    };
  }

  void take(const Pattern& pattern) {
    ++taken_;
    if (search_.is_wanted(pattern.codes)) {
      if (search_.kind() == Kind::kAll) {
        offer(search_.oriented(pattern));
      } else {
        unchecked_.add(pattern);
      }
    }
    if (search_.may_grow(pattern.codes) && may_enter(promise_of(pattern))) growing_.add(pattern);
  }

  void offer(const Pattern& result) {
    if (best_.kth() != nullptr && !is_better(result, results_[*best_.kth()])) return;
    results_.add(result);
    best_.offer(results_.size() - 1);
    search_.check_limit(best_.values().size());
  }

  // Returns whether anything is left to extend.
  bool enqueue_growing() {
    const PatternList closed = search_.closed_of(std::exchange(unchecked_, {}));
    for (size_t i = 0; i < closed.size(); ++i) {
      search_.call().check();
      offer(closed[i]);
    }
    const PatternList growing = std::exchange(growing_, {});
    Buffer<uint64_t> ceilings = search_.ceilings(growing);
    length_bound_.lower(growing, ceilings);
    for (size_t i = 0; i < growing.size(); ++i) {
      search_.call().check();
      const Pattern open{growing[i].codes, ceilings[i]};
      if (!may_enter(promise_of(open))) continue;
      queue_.push_back(open_.size());
      open_.add(open);
      std::push_heap(queue_.begin(), queue_.end(), less_promising());
    }
    return !queue_.empty();
  }

  Buffer<Code> frequent_events() const {
    Buffer<Code> events;
    for (size_t i = 0; i < events_.size(); ++i) {
      if (events_[i].count >= least_count()) events.push_back(events_[i].codes[0]);
    }
    return events;
  }

  void list_extensions(Buffer<Code>& extensions, std::span<const Code> prefix,
                       std::span<const Code> events) {
    extensions.clear();
    const auto followers = search_.followers().of(prefix, least_count(), events.size());
    for (const Code mark : search_.marks()) {
      for (const Code event : followers.value_or(events)) {
        if (search_.may_extend(prefix, event | mark)) extensions.push_back(event | mark);
      }
    }
    search_.drop_dead_ends(prefix, extensions);
  }

  // Returns how many episodes were taken from the queue.
  size_t extend(size_t at_most) {
    const Buffer<Code> events = frequent_events();
    struct Choice {
      size_t open;
      size_t first;  // its events among `extensions`
      size_t end;
    };
    Buffer<Choice> chosen;
    Buffer<Code> extensions;
    Buffer<Code> own;
    at_most = std::min(at_most, size_t{1} << 14);
    while (chosen.size() < at_most && extensions.size() < Candidates::kBatchSize &&
           !queue_.empty()) {
      search_.call().check();
      std::pop_heap(queue_.begin(), queue_.end(), less_promising());
      const size_t index = queue_.back();
      queue_.pop_back();
      if (!may_enter(promise_of(open_[index]))) {
        queue_.clear();
        break;
      }
      const size_t first = extensions.size();
      list_extensions(own, open_[index].codes, events);
      extensions.append(own);
      chosen.push_back({index, first, extensions.size()});
    }
    std::ranges::sort(chosen, [&](const Choice& a, const Choice& b) {
      check_if_long(search_.call(), open_[a.open].codes.size());
      return std::ranges::lexicographical_compare(open_[a.open].codes, open_[b.open].codes);
    });

    Candidates candidates;
    for (const auto& [index, first, end] : chosen) {
      search_.call().check();
      const Pattern prefix = open_[index];
      candidates.add(prefix.codes, std::span(extensions).subspan(first, end - first), prefix.count);
    }
    deepest_ = std::max(deepest_, candidates.longest());
    search_.show_level(deepest_, taken_);
    search_.count(candidates, least_count(), [&](const Pattern& pattern) { take(pattern); });
    return chosen.size();
  }

  SearchContext& search_;
  LengthBound length_bound_;
  PatternList events_;
  PatternList results_;
  TopK<size_t, IsBetter> best_;  // among results_
  PatternList unchecked_;        // wanted, if they prove closed
  PatternList growing_;          // counted, and not yet queued
  PatternList open_;             // with their ceilings for counts
  Buffer<size_t> queue_;         // a heap over open_, the most promising on top
  uint64_t taken_ = 0;           // episodes that passed the threshold of their time
  size_t deepest_ = 2;
};

}  // namespace

PatternList search_best_first(SearchContext& search) { return BestFirstSearch(search).run(); }

}  // namespace pgp::episodes
