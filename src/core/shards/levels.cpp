#include "core/shards/levels.h"

#include <algorithm>

#include "core/shards/two_passes.h"

namespace pgp::shards {
namespace {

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

}  // namespace

void check_found(const Call& call, uint64_t found, const Selection& selection) {
  check_result_limit(call, std::min(found, selection.top_k.value_or(found)),
                     "Raise the threshold, use max_size or top_k");
}

PatternList mine_by_levels(Shards& shards, const Items& items, uint64_t least_count,
                           const Selection& selection, const Anchors& anchors,
                           uint64_t max_candidates) {
  return LevelSearch(shards, items, least_count, selection, anchors).run(max_candidates);
}

}  // namespace pgp::shards
