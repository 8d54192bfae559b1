#include "core/shards/mine.h"

#include <algorithm>
#include <compare>

namespace pgp::shards {
namespace {

// The frequent items of the union, on whose codes all servers agree.
struct Vocabulary {
  // In their type's order, as they travel.
  Items items;
  // The items as the caller sees them: of equal items, the bytewise smallest text.
  Items shown;
  // The code of each of the `named` items; kNoCode for one that is not frequent.
  Buffer<Code> named;
};

// The texts that some shard has more often than its slack, each once.
Items list_items(Shards& shards, uint64_t least_count) {
  const LocalQuery query{least_count, {.max_size = 1, .top_k = {}}, false};
  std::vector<Items> lists;
  for (Reader& reply : shards.ask(shards.requests_above_slacks(Request::kList, query))) {
    reply.flag();
    lists.push_back(reply.items());
  }
  Pacer pacer(shards.call());
  Buffer<std::string_view> sorted;
  for (const Items& list : lists) {
    for (size_t i = 0; i < list.size(); ++i) {
      pacer.step();
      sorted.push_back(list[i]);
    }
  }
  parallel_sort(shards.call(), std::span(sorted));
  Items items;
  for (size_t i = 0; i < sorted.size(); ++i) {
    pacer.step(1 + sorted[i].size());
    if (i == 0 || sorted[i] != sorted[i - 1]) items.push_back(sorted[i]);
  }
  return items;
}

// Items that share a rank.
struct Group {
  uint64_t count = 0;
  size_t counted_shards = 0;
  size_t spelling = 0;  // a position in `texts`; the caller's text for the item is the next
  Code code = kNoCode;
};

// Only the shards know the items' type, so each ranks all that any of them lists. Throws 42804 if
// they disagree.
Vocabulary agree_on_items(Shards& shards, uint64_t least_count, const Items& named) {
  shards.call().begin_phase("finding the frequent items");
  const Items listed = list_items(shards, least_count);
  std::vector<Writer> requests = shards.requests(Request::kDescribe);
  for (Writer& request : requests) {
    request.items(named);
    request.items(listed);
  }
  std::vector<Reader> replies = shards.ask(requests);

  Buffer<Code> ranks(named.size() + listed.size(), 0);
  Buffer<Group> groups(ranks.size(), {});
  bool are_ranked = false;
  Items texts;
  Buffer<char> spelling;
  for (size_t shard = 0; shard < replies.size(); ++shard) {
    Reader& reply = replies[shard];
    if (!reply.flag()) continue;
    const bool is_first = !std::exchange(are_ranked, true);
    for (Code& rank : ranks) {
      const Code own_rank = reply.number(ranks.size() - 1);
      if (is_first) rank = own_rank;
      if (rank != own_rank) {
        throw Error(ErrorCode::kWrongColumns, "the shards compare items differently",
                    "Give the column one type and collation everywhere, with a cast or COLLATE.");
      }
      if (!reply.flag()) continue;
      const uint64_t count = reply.number();
      std::string_view shown = reply.text();
      spelling.assign(shown);
      if (reply.flag()) shown = reply.text();
      Group& group = groups[rank];
      if (count == 0 || std::exchange(group.counted_shards, shard + 1) > shard) continue;
      if (group.count == 0 || shown < texts[group.spelling + 1]) {
        group.spelling = texts.size();
        texts.push_back({spelling.data(), spelling.size()});
        texts.push_back(shown);
      }
      group.count += count;
    }
  }

  Vocabulary vocabulary;
  for (Group& group : groups) {
    shards.call().check();
    if (group.count < least_count) continue;
    group.code = vocabulary.items.size();
    vocabulary.items.push_back(texts[group.spelling]);
    vocabulary.shown.push_back(texts[group.spelling + 1]);
  }
  for (size_t i = 0; i < named.size(); ++i) vocabulary.named.push_back(groups[ranks[i]].code);
  return vocabulary;
}

// Mining in two passes (Savasere, Omiecinski and Navathe, 1995): each shard sends as candidates
// the patterns that it has more often than its slack, and then counts the other shards' candidates.

// The order of a shard's candidates.
std::strong_ordering compare(std::span<const Code> a, std::span<const Code> b) {
  if (a.size() != b.size()) return a.size() <=> b.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
}

// Walks all shards' candidates side by side.
class CandidateMerge {
 public:
  CandidateMerge(std::vector<Reader> replies, size_t items)
      : replies_(std::move(replies)),
        items_(items),
        heads_(replies_.size()),
        has_candidate_(replies_.size(), true) {}

  // The next pattern, with its tallies summed over the shards that sent it. A pattern without codes
  // marks the end.
  Pattern next() {
    Pattern least;
    for (size_t shard = 0; shard < heads_.size(); ++shard) {
      Pattern& head = heads_[shard];
      if (has_candidate_[shard]) {
        head = replies_[shard].done() ? Pattern() : read_tallied_pattern(replies_[shard], items_);
      }
      has_candidate_[shard] = false;
      if (head.codes.empty()) continue;
      const auto order =
          least.codes.empty() ? std::strong_ordering::less : compare(head.codes, least.codes);
      if (std::is_gt(order)) continue;
      if (std::is_lt(order)) {
        least = {head.codes};
        std::fill_n(has_candidate_.begin(), shard, false);
      }
      has_candidate_[shard] = true;
      least.count += head.count;
      least.sequences += head.sequences;
    }
    return least;
  }

  // Whether the shard sent the pattern that next() gave last.
  bool has_candidate(size_t shard) const { return has_candidate_[shard]; }

 private:
  std::vector<Reader> replies_;
  size_t items_;
  std::vector<Pattern> heads_;
  Buffer<bool> has_candidate_;
};

// The frequent patterns of the sizes in `selection`, in no order. A small or skewed shard can have
// astronomically many above its slack when the union has few, so the result is empty if a shard has
// more than `max_candidates`.
std::optional<PatternList> mine_in_two_passes(Shards& shards, const Items& items,
                                              uint64_t least_count, const Selection& selection,
                                              uint64_t max_candidates) {
  Call& call = shards.call();
  call.begin_phase("mining on the shards");
  std::vector<Writer> requests = shards.requests_above_slacks(
      Request::kCandidates,
      {least_count, {selection.min_size, selection.max_size, {}}, true, true});
  for (Writer& request : requests) request.items(items);
  std::vector<Reader> replies = shards.ask(requests, max_candidates);
  if (!std::ranges::all_of(replies, &Reader::flag)) return std::nullopt;

  call.begin_phase("merging the shards' patterns");
  const std::vector<uint64_t> slacks = shards.slacks(least_count);
  PatternList frequent;
  PatternList doubtful;
  Buffer<bool> lacks_tally;  // for each doubtful pattern and each shard
  CandidateMerge merge(std::move(replies), items.size());
  for (Pattern pattern = merge.next(); !pattern.codes.empty(); pattern = merge.next()) {
    uint64_t missing_at_most = 0;
    for (size_t shard = 0; shard < slacks.size(); ++shard) {
      if (!merge.has_candidate(shard)) missing_at_most += slacks[shard];
    }
    if (pattern.count + missing_at_most < least_count) continue;
    (missing_at_most == 0 ? frequent : doubtful).add(pattern);
    for (size_t shard = 0; missing_at_most > 0 && shard < slacks.size(); ++shard) {
      lacks_tally.push_back(!merge.has_candidate(shard) && slacks[shard] > 0);
    }
  }

  call.begin_phase("counting on the shards");
  shards.count(items, doubtful, [&](size_t shard, size_t pattern) {
    return lacks_tally[pattern * slacks.size() + shard];
  });
  for (size_t i = 0; i < doubtful.size(); ++i) {
    call.check();
    if (doubtful[i].count >= least_count) frequent.add(doubtful[i]);
  }
  return frequent;
}

// Throws 54000 if `found` frequent patterns make too large a result.
void check_found(const Call& call, uint64_t found, const Selection& selection) {
  check_result_limit(call, std::min(found, selection.top_k.value_or(found)),
                     "Raise the threshold, use max_size or top_k");
}

// Mining level by level (Count Distribution; Agrawal and Shafer, 1996). Only what is frequent in
// the union grows, so no single shard can make the search explode.

// What every result holds, in codes.
struct Anchors {
  Buffer<Code> containing;  // sorted and distinct
  std::optional<Code> starts_with;
  std::optional<Code> ends_with;
};

constexpr size_t kBatchCodes = size_t{1} << 22;

// A pattern is the anchor and a "rest". Rests grow at their end. If only a pattern's last event is
// required, that is the anchor and the rest is read backwards.
class LevelSearch {
 public:
  LevelSearch(Shards& shards, const Items& items, uint64_t least_count, const Selection& selection,
              const Anchors& anchors)
      : shards_(shards),
        call_(shards.call()),
        shape_(shards.survey().shape),
        items_(items),
        selection_(selection),
        least_count_(least_count),
        top_k_(selection.top_k.value_or(UINT64_MAX), 0),
        anchor_(std::span<const Code>(anchors.containing)),
        is_mirrored_(anchors.ends_with && !anchors.starts_with),
        last_event_(anchors.starts_with ? anchors.ends_with : std::nullopt) {
    if (const auto end = is_mirrored_ ? anchors.ends_with : anchors.starts_with) {
      anchor_.push_back(*end);
    }
  }

  // The frequent patterns, in no order. With top_k, the best k are among them.
  PatternList run(uint64_t max_candidates) && {
    if (anchor_.size() > selection_.max_size) return {};
    if (anchor_.empty()) {
      grown_.add({{}, UINT64_MAX});
    } else {
      add_candidate({});
      count_candidates();
    }
    for (size_t size = anchor_.size() + 1; size <= selection_.max_size && advance(); ++size) {
      if (size == anchor_.size() + 2 && take_pairs_from_two_passes(max_candidates)) continue;
      call_.begin_phase(concat("counting level ", size, " on the shards"));
      for (size_t i = 0; i < level_.size(); ++i) extend(level_[i].codes);
      count_candidates();
    }
    return std::move(results_);
  }

 private:
  // Makes the rests that were just found the ones to extend.
  bool advance() {
    // A longer pattern loses a tie, so it has to beat the k-th best.
    least_count_ = std::max(least_count_, top_k_.threshold() + 1);
    level_ = {};
    for (size_t i = 0; i < grown_.size(); ++i) {
      call_.check();
      if (grown_[i].count >= least_count_) level_.add(grown_[i]);
    }
    grown_ = {};
    level_.sort_ignoring_counts(call_);
    return !level_.empty();
  }

  // In sparse data, far fewer pairs occur than could.
  bool take_pairs_from_two_passes(uint64_t max_candidates) {
    if (level_.size() * items_.size() < kBatchCodes / 16 || last_event_) return false;
    const auto size = static_cast<uint32_t>(anchor_.size() + 2);
    const std::optional<PatternList> pairs =
        mine_in_two_passes(shards_, items_, least_count_, {size, size, {}}, max_candidates);
    if (pairs) take(*pairs);
    return pairs.has_value();
  }

  // The position of the first rest in the level that does not come before `prefix`.
  size_t first_from(std::span<const Code> prefix) const {
    return bisect<size_t>(0, level_.size(), [&](size_t i) {
      return !std::ranges::lexicographical_compare(level_[i].codes, prefix);
    });
  }

  bool begins_with(size_t position, std::span<const Code> prefix) const {
    return position < level_.size() &&
           std::ranges::equal(level_[position].codes.first(prefix.size()), prefix);
  }

  void extend(std::span<const Code> rest) {
    // Without its first item, a rest gives a suffix of the pattern only if there is no anchor.
    if (rest.empty() || !(anchor_.empty() || shape_.parts_bound_the_count)) {
      for (Code item = 0; item < items_.size(); ++item) consider(rest, item);
      return;
    }
    const std::span<const Code> overlap = rest.subspan(1);
    for (size_t i = first_from(overlap); begins_with(i, overlap); ++i) {
      consider(rest, level_[i].codes.back());
    }
  }

  void consider(std::span<const Code> rest, Code item) {
    call_.check();
    const auto holds = [&](const auto& codes) { return std::ranges::count(codes, item) > 0; };
    if (!shape_.ordered && !rest.empty() && item < rest.back()) return;
    if (!shape_.repeats && (holds(rest) || holds(anchor_))) return;
    longer_.assign(rest);
    longer_.push_back(item);
    for (size_t gap = 1; shape_.parts_bound_the_count && gap < rest.size(); ++gap) {
      call_.check();
      scratch_.assign(rest.first(gap));
      scratch_.append(std::span(longer_).subspan(gap + 1));
      if (!begins_with(first_from(scratch_), scratch_)) return;
    }
    add_candidate(longer_);
  }

  void add_candidate(std::span<const Code> rest) {
    scratch_.resize(anchor_.size() + rest.size());
    if (shape_.ordered) {
      std::ranges::copy(rest, std::ranges::copy(anchor_, scratch_.begin()).out);
    } else {
      std::ranges::merge(anchor_, rest, scratch_.begin());
    }
    if (is_mirrored_) std::ranges::reverse(scratch_);
    candidates_.add({scratch_});
    if (candidates_.size() * scratch_.size() >= kBatchCodes) count_candidates();
  }

  std::span<const Code> rest_of(std::span<const Code> pattern) {
    scratch_.resize(pattern.size() - anchor_.size());
    if (is_mirrored_) {
      std::ranges::reverse_copy(pattern.first(scratch_.size()), scratch_.begin());
    } else if (shape_.ordered) {
      std::ranges::copy(pattern.last(scratch_.size()), scratch_.begin());
    } else {
      scratch_.clear();
      std::ranges::set_difference(pattern, anchor_, std::back_inserter(scratch_));
    }
    return scratch_;
  }

  void count_candidates() {
    shards_.count(items_, candidates_);
    take(std::exchange(candidates_, {}));
  }

  void take(const PatternList& counted) {
    for (size_t i = 0; i < counted.size(); ++i) {
      call_.check();
      const Pattern pattern = counted[i];
      if (pattern.count < least_count_) continue;
      grown_.add({rest_of(pattern.codes), pattern.count});
      if (pattern.codes.size() < selection_.min_size || pattern.count < top_k_.threshold())
        continue;
      if (last_event_ && pattern.codes.back() != last_event_) continue;
      results_.add(pattern);
      if (selection_.top_k) top_k_.report({&pattern.count, 1});
    }
    check_found(call_, results_.size(), selection_);
  }

  Shards& shards_;
  Call& call_;
  Shape shape_;
  const Items& items_;
  Selection selection_;
  uint64_t least_count_;
  TopKThreshold top_k_;
  Buffer<Code> anchor_;
  bool is_mirrored_;
  std::optional<Code> last_event_;  // if the anchor is the first
  PatternList level_;               // rests, sorted
  PatternList grown_;               // rests, one item longer
  PatternList candidates_;
  PatternList results_;
  Buffer<Code> longer_;
  Buffer<Code> scratch_;
};

// A shard wastes about as long on too many patterns as one server would take to read the union.
// All replies together must fit in memory, and each in one message.
uint64_t candidates_to_allow(const Shards& shards) {
  const uint64_t fitting =
      std::min(shards.call().memory(Location::kHost)->limit(), 2 * kGiB) / 64 / shards.size();
  return std::clamp<uint64_t>(fitting, 1, std::max<uint64_t>(64 * shards.survey().population, 1e5));
}

uint64_t lowest_count(const PatternList& patterns) {
  uint64_t lowest = UINT64_MAX;
  for (size_t i = 0; i < patterns.size(); ++i) lowest = std::min(lowest, patterns[i].count);
  return lowest;
}

// A count that top_k patterns are sure to reach, or 0: that of one shard's best, counted on all.
uint64_t count_of_top(Shards& shards, uint64_t least_count, const Selection& selection,
                      uint64_t max_candidates) {
  const uint64_t top_k = selection.top_k.value_or(UINT64_MAX);
  if (top_k > std::min(max_candidates, shards.call().settings().max_results)) return 0;
  shards.call().begin_phase("finding each shard's best patterns");
  const LocalQuery query{least_count, selection, true, true};
  Found best;
  uint64_t best_lowest = 0;
  for (Reader& reply : shards.ask(shards.requests_above_slacks(Request::kList, query))) {
    if (!reply.flag()) continue;
    Found own{reply.items(), {}};
    while (!reply.done()) own.patterns.add(read_tallied_pattern(reply, own.items.size()));
    const uint64_t lowest = lowest_count(own.patterns);
    if (own.patterns.size() < top_k || lowest <= best_lowest) continue;
    best = std::move(own);
    best_lowest = lowest;
  }
  if (best.patterns.empty()) return 0;
  for (size_t i = 0; i < best.patterns.size(); ++i) best.patterns.set_tally(i, 0, 0);
  shards.count(best.items, best.patterns);
  return lowest_count(best.patterns);
}

// Fails early if one shard's own patterns pass max_results, which the levels would take long to
// find.
void check_each_shard(Shards& shards, uint64_t least_count, const Selection& selection) {
  std::vector<Writer> requests = shards.requests(Request::kCandidates);
  for (Writer& request : requests) {
    write(request, LocalQuery{least_count, selection});
    request.items({});
  }
  shards.ask(requests, shards.call().settings().max_results);
}

Items named_items(const Query& query) {
  Items named;
  for (const std::string& item : query.containing) named.push_back(item);
  if (query.starts_with) named.push_back(*query.starts_with);
  if (query.ends_with) named.push_back(*query.ends_with);
  return named;
}

Anchors anchors_of(const Query& query, std::span<const Code> named) {
  Anchors anchors{Buffer<Code>(named.first(query.containing.size())), {}, {}};
  Buffer<Code>& containing = anchors.containing;
  std::ranges::sort(containing);
  containing.resize(std::unique(containing.begin(), containing.end()) - containing.begin());
  if (query.starts_with) anchors.starts_with = named[query.containing.size()];
  if (query.ends_with) anchors.ends_with = named.back();
  return anchors;
}

}  // namespace

Found mine(Shards& shards, const Query& query) {
  Call& call = shards.call();
  const Selection& selection = query.selection;
  uint64_t least_count = query.thresholds.least_count(shards.survey().population);
  if (least_count > shards.survey().population) return {};
  const uint64_t allowed = candidates_to_allow(shards);
  const uint64_t max_candidates = query.max_candidates > 0 ? query.max_candidates : allowed;
  least_count = std::max(least_count, count_of_top(shards, least_count, selection, allowed));

  Vocabulary vocabulary = agree_on_items(shards, least_count, named_items(query));
  const Items& items = vocabulary.items;
  if (items.empty() || std::ranges::count(vocabulary.named, kNoCode) > 0) return {};
  std::optional<PatternList> found =
      mine_in_two_passes(shards, items, least_count, selection, max_candidates);
  if (!found) {
    if (!selection.top_k) check_each_shard(shards, least_count, selection);
    found = LevelSearch(shards, items, least_count, selection, anchors_of(query, vocabulary.named))
                .run(max_candidates);
  }
  check_found(call, found->size(), selection);
  call.begin_phase("sorting");
  found->sort(call);
  found->keep_first(selection.top_k.value_or(SIZE_MAX));
  return {std::move(vocabulary.shown), std::move(*found)};
}

}  // namespace pgp::shards
