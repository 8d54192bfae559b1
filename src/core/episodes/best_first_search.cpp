// Finds the top k episodes by always extending those whose extensions could rank highest. The k-th
// best so far is the threshold, so the call needs none of its own.
#include <algorithm>

#include "core/episodes/room.h"
#include "core/exec/sort.h"
#include "core/exec/top_k.h"

namespace pgp::episodes {
namespace {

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
  explicit BestFirstSearch(Search& search)
      : search_(search),
        room_(search),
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
    return search_.is_mirrored() ||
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
    room_.lower(growing, ceilings);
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

  void add_extensions(Buffer<Code>& extensions, std::span<const Code> prefix,
                      std::span<const Code> events) {
    const auto followers = search_.followers().of(prefix, least_count(), events.size());
    for (const Code mark : search_.marks()) {
      for (const Code event : followers.value_or(events)) {
        if (search_.may_extend(prefix, event | mark)) extensions.push_back(event | mark);
      }
    }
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
      add_extensions(extensions, open_[index].codes, events);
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

  Search& search_;
  Room room_;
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

PatternList search_best_first(Search& search) { return BestFirstSearch(search).run(); }

}  // namespace pgp::episodes
