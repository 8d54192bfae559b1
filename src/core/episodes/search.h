// What the two searches for episodes and sequential patterns share.
//
// Both grow a pattern at its end, one event at a time, and have a processor count the candidates in
// batches. search_by_levels() finds all frequent patterns of one size before the next.
// search_best_first() serves top_k, and always extends the patterns that could rank highest. This
// file says which patterns the call wants, which events may extend a pattern, and how high the
// count of anything that grows from one can be: its ceiling. A pattern whose ceiling is below the
// threshold is not extended.
#pragma once

#include <memory>
#include <optional>

#include "core/episodes/counter.h"
#include "core/episodes/event_log.h"
#include "core/itemsets/query.h"
#include "core/mining/pattern_list.h"
#include "core/mining/thresholds.h"

namespace pgp::episodes {

// Which events come soon enough after a prefix to extend it. In a log of many types, few do.

class Followers {
 public:
  // With `may_join` the events of the prefix's last moment count as well.
  Followers(Call& call, const LogView& view, bool may_join = false)
      : call_(call), timeline_(view.timeline()), counting_(view.counting()), may_join_(may_join) {}

  // Sorted events, among which are all that extend `prefix` to `least` or more occurrences. The
  // events are valid until the next use. Returns nothing if it is quicker to try `alternatives`
  // events.
  std::optional<std::span<const Code>> of(std::span<const Code> prefix, uint64_t least,
                                          size_t alternatives);

 private:
  struct Rows {
    Row begin;
    Row end;
  };

  // Where an occurrence that has `row` can have the event that comes `steps` later.
  Rows near(Row row, size_t steps) const;

  Call& call_;
  const Timeline& timeline_;
  const Counting& counting_;
  bool may_join_;
  Buffer<Rows> windows_;
  Buffer<Row> tallies_;  // by type, and all zeros between uses
  Buffer<Code> events_;
};

// Decides whether a sequential pattern is closed or maximal, by looking at the log itself.
//
// A pattern is closed if no item can be inserted in it without losing a sequence. So for each
// sequence that has the pattern, the test works out the rows that could be inserted at each point:
// before a step, within one, or at the end. The items that fit one point in every sequence disprove
// closure, and those that fit in enough sequences disprove maximality. No other pattern has to be
// known, so a search may skip whatever it likes.

// The patterns must occur in the log, and there must be no max_gap. Each function gives a flag for
// each pattern.
class Closure {
 public:
  Closure(Call& call, const LogView& view);
  ~Closure();

  // Whether no larger pattern has the same count.
  Buffer<bool> are_closed(const PatternList& patterns);
  // Whether no larger pattern occurs in `least` sequences.
  Buffer<bool> are_maximal(const PatternList& patterns, uint64_t least);
  // Whether some item fits before the pattern's last in all its occurrences that matter to what
  // follows. Then nothing that grows from the pattern is closed.
  Buffer<bool> are_dead_ends(const PatternList& patterns);
  // Removes extensions with which the prefix would be a dead end. It passes over the prefix's
  // sequences just twice, and so may leave some for are_dead_ends() to find.
  void drop_dead_ends(std::span<const Code> prefix, Buffer<Code>& extensions);

 private:
  class Inspector;

  Inspector& inspector_of(unsigned thread, const LogRange& log);

  template <class Test>
  Buffer<bool> test_each(const PatternList& patterns, const Test& test);

  Call& call_;
  const LogView& view_;
  Vector<std::unique_ptr<Inspector>> inspectors_;  // by thread
};

// The patterns whose flag is set.
PatternList flagged(Call& call, const PatternList& patterns, std::span<const bool> flags);

struct MiningRequest {
  Counting counting;
  Thresholds thresholds;
  Selection selection;
  bool repeats = true;
  // kNoCode for an event that the log does not have.
  std::optional<Code> starts_with;
  std::optional<Code> ends_with;
};

using itemsets::Kind;

// What a search for sequential patterns adds to a request that counts sequences.
struct SequenceOptions {
  Kind kind = Kind::kAll;
  std::span<const Code> containing{};  // sorted and distinct
};

// Episodes grow at their end, from a required first event if there is one. For a required last
// event the search runs in the reversed log, so "first" and "end" here are in its own direction.
class SearchContext {
 public:
  SearchContext(Call& call, Processors<Processor>& processors, const EventLog& log,
                const MiningRequest& request, const std::optional<SequenceOptions>& sequences = {});

  Call& call() const { return call_; }
  Processors<Processor>& processors() const { return processors_; }
  const LogView& view() const { return counter_.view(); }
  const MiningRequest& request() const { return request_; }
  uint64_t least_count() const { return least_count_; }
  bool is_reversed() const { return direction_ == Direction::kReversed; }
  // Whether events may join a step, as well as begin one.
  bool may_join() const { return may_join_; }
  Kind kind() const { return sequences_ ? sequences_->kind : Kind::kAll; }
  // The events that a wanted episode has somewhere.
  std::span<const Code> required() const {
    return sequences_ ? sequences_->containing : std::span<const Code>();
  }
  // Whether the search grows every frequent episode, and so meets every suffix of an episode that
  // it meets.
  bool is_exhaustive() const { return !first_event_ && required().empty() && kind() == Kind::kAll; }

  // The frequent events, in order. None if the call can have no result.
  PatternList count_events();
  bool may_begin_with(Code event) const { return !first_event_ || event == *first_event_; }
  bool may_extend(std::span<const Code> prefix, Code code) const;
  // The marks that an added event may bear, in order.
  std::span<const Code> marks() const;
  Followers& followers() { return followers_; }

  // Calls visit(pattern) for each candidate with at least `least` occurrences, in order.
  void count(const Candidates& candidates, uint64_t least, FunctionRef<void(const Pattern&)> visit);

  bool may_end_with(Code event) const { return !last_event_ || event == *last_event_; }
  // Whether an episode that the search has reached has the wanted size and events, whatever its
  // kind.
  bool is_wanted(std::span<const Code> episode) const;
  // The size that an episode must grow to before it is wanted.
  size_t least_size(std::span<const Code> episode) const;
  bool may_grow(std::span<const Code> episode) const {
    return episode.size() < request_.selection.max_size;
  }
  // For each episode, a count that no wanted episode that grows from it exceeds.
  Buffer<uint64_t> ceilings(const PatternList& episodes);

  // In a search for closed or maximal patterns, applies Closure::drop_dead_ends() to a long prefix.
  // Returns whether that has removed any extension.
  bool drop_dead_ends(std::span<const Code> prefix, Buffer<Code>& extensions);

  Closure& closure() { return closure_; }
  PatternList closed_of(const PatternList& patterns) {
    return flagged(call_, patterns, closure_.are_closed(patterns));
  }
  // Under Kind::kMaximal, the dead ends that ceilings() has met since the last use, and the
  // prefixes of those that drop_dead_ends() has removed.
  PatternList take_dead_ends() { return std::exchange(dead_ends_, {}); }

  // The pattern as the call returns it. Its events are valid until the next use.
  Pattern oriented(const Pattern& pattern);

  // Throws 54000 if `rows` is more than max_results.
  void check_limit(uint64_t rows) const;
  // Names the phase. Nobody knows how many levels are to come, so a share done would not show that
  // a search runs away, and these two numbers do.
  void show_level(size_t level, uint64_t episodes_found) const;

 private:
  bool can_have_results() const;
  Counter& relaxed_counter();
  void lower_to_reach_last_event(const PatternList& episodes, Code last_event,
                                 std::span<uint64_t> counts);
  void lower_to_reach_required(const PatternList& patterns, std::span<uint64_t> counts);

  Call& call_;
  Processors<Processor>& processors_;
  const MiningRequest& request_;
  std::optional<SequenceOptions> sequences_;
  bool may_join_;
  uint64_t least_count_;
  Direction direction_;
  std::optional<Code> first_event_;
  std::optional<Code> last_event_;
  Counter counter_;
  Followers followers_;
  Closure closure_;
  PatternList dead_ends_;
  std::optional<Counter> relaxed_counter_;
  Buffer<Code> reversed_;
};

// Calls found(episodes) with all frequent and wanted episodes, some at a time. It throws 54000 as
// soon as it can tell that too many of them will have `min_confidence` as rules.
void search_by_levels(SearchContext& search, double min_confidence,
                      FunctionRef<void(const PatternList&)> found);

// The first top_k of the frequent and wanted episodes, or of the closed ones, in no order.
PatternList search_best_first(SearchContext& search);

// Foreseeing that a search explodes, as one without max_span does. Such a search could run for
// hours before its results passed max_results. Both functions give a number of rows that a call
// without top_k is certain to return, which may be 0.

// The longest episodes that are reckoned with. Their 2^52 parts are exact in a double.
inline constexpr uint32_t kLongestTried = 52;

inline uint64_t as_count(double count) { return static_cast<uint64_t>(std::min(count, 0x1p52)); }

// Foresees the rows from a few passes over the log, before the search.
uint64_t fewest_results(Call& call, const EventLog& log, const MiningRequest& request);

// Foresees the rows by following a few episodes of a level for as long as they stay frequent. A row
// is a wanted episode that has `min_confidence` as a rule.
uint64_t fewest_results_beyond(SearchContext& search, const PatternList& events,
                               const PatternList& level, double min_confidence);

}  // namespace pgp::episodes
