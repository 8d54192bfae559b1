// Searching a BoxTree on threads. Each query walks the tree on its own, nearest boxes first.
#include "cpu/match/kernels.h"

#include <bit>

#include "core/exec/loops.h"
#include "cpu/dispatch.h"
#include "cpu/match/targets.h"

// Highway includes this file again for each instruction set, and all share this definition.
#ifndef HWY_TARGET_INCLUDE
namespace pgp::cpu::match {

// What all walks of one search share.
struct Walks {
  Call& call;
  const BoxTree& tree;
  Ranking& ranking;
  BoxPrices prices;
  double most_seconds = kInfinity;  // a query that costs more is given up
};

}  // namespace pgp::cpu::match
#endif

#define HWY_TARGET_INCLUDE "cpu/match/box_search.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::match::HWY_NAMESPACE {

#include "core/match/terms-inl.h"
// The scores need the terms.
#include "core/match/box_scores-inl.h"

// The scores of a node's boxes or of a leaf's rows, as keys that also name their lanes. Scores are
// never negative, so their bits are in their order. A lane's number replaces the lowest bits, and
// comparisons ignore those.
class LaneKeys {
 public:
  static constexpr uint32_t kCount = Boxes::kLanes;

  // score(zero, load) scores the lanes of one vector. Lanes from `count` on pass no cutoff.
  template <class Score>
  HWY_INLINE LaneKeys(uint32_t count, const Score& score) {
    for (uint32_t lane = 0; lane < kCount; lane += kLanes) {
      const auto load = [&](const float* first)
                            HWY_ATTR { return hn::LoadU(Floats(), first + lane); };
      const auto bits = hn::BitCast(Keys(), score(hn::Zero(Floats()), load));
      const auto lanes = hn::Iota(Keys(), lane);
      const auto keys = hn::AndNot(hn::Set(Keys(), kCount - 1), bits) | lanes;
      const auto exists = hn::Lt(lanes, hn::Set(Keys(), static_cast<int32_t>(count)));
      hn::StoreU(hn::IfThenElse(exists, keys, hn::Set(Keys(), INT32_MAX)), Keys(), &keys_[lane]);
    }
  }

  // The highest key of a score within `cutoff`.
  static int32_t limit_of(float cutoff) {
    return std::bit_cast<int32_t>(cutoff) | static_cast<int32_t>(kCount - 1);
  }
  static uint32_t lane_of(int32_t key) { return key % kCount; }

  HWY_INLINE uint32_t lanes_within(int32_t limit) const {
    uint32_t beyond = 0;
    for (uint32_t lane = 0; lane < kCount; lane += kLanes) {
      beyond |= bits_of(Keys(), hn::Gt(at(lane), hn::Set(Keys(), limit))) << lane;
    }
    return ~beyond;
  }

  HWY_INLINE int32_t lowest_above(int32_t key) const {
    auto lowest = hn::Set(Keys(), INT32_MAX);
    for (uint32_t lane = 0; lane < kCount; lane += kLanes) {
      const auto is_above = hn::Gt(at(lane), hn::Set(Keys(), key));
      lowest = hn::IfThenElse(is_above, hn::Min(lowest, at(lane)), lowest);
    }
    return hn::GetLane(hn::MinOfLanes(Keys(), lowest));
  }

 private:
  using Floats = hn::CappedTag<float, kCount / 2>;
  using Keys = hn::RebindToSigned<Floats>;
  static constexpr uint32_t kLanes = hn::MaxLanes(Floats());

  HWY_INLINE hn::Vec<Keys> at(uint32_t lane) const { return hn::LoadU(Keys(), &keys_[lane]); }

  std::array<int32_t, kCount> keys_;
};

template <Form kForm>
class Walk {
 public:
  Walk(const Walks& walks, unsigned thread)
      : walks_(walks),
        boxes_(walks.tree.boxes()),
        ranking_(walks.ranking),
        problem_(ranking_.problem()),
        quantizer_(walks.tree.quantizer_for(problem_.space)),
        thread_(thread) {}

  // Returns what the query has cost, by the prices.
  double search(RowNumber query) {
    query_ = query;
    seconds_ = 0;
    tolerance_ = quantizer_.quantize_query<OneLane>(problem_.queries, query,
                                                    FloatStore{point_.data(), 1, boxes_.width});
    const Goal& goal = problem_.goal;
    lacking_ = std::min<size_t>(goal.k, INT32_MAX) + (goal.exclude_self ? 1 : 0);
    radius_ = NAN;
    read_radius();
    visit(0);
    if (boxes_.outliers > 0) offer({boxes_.rows, boxes_.outliers});
    return seconds_;
  }

 private:
  void read_radius() {
    const double radius = ranking_.radius(query_);
    if (radius == std::exchange(radius_, radius)) return;
    limit_ = LaneKeys::limit_of(tolerance_.highest_score(radius, 0));
  }

  void offer(std::span<const RowNumber> rows) {
    if (!spend(static_cast<double>(rows.size()) * walks_.prices.offer)) return;
    ranking_.offer(query_, rows, thread_);
    read_radius();
  }

  // NOLINTNEXTLINE(misc-no-recursion): at most Boxes::kMostLevels deep
  void visit(uint32_t number) {
    count_step();
    const BoxNode& node = boxes_.nodes[number];
    const LaneKeys keys(node.size, [&](auto zero, const auto& load) HWY_ATTR {
      return score_boxes<kForm>(boxes_, number, point_.data(), zero, load);
    });
    for (int32_t key = keys.lowest_above(-1); key <= limit_;) {
      const BoxChild& child = node.children[LaneKeys::lane_of(key)];
      key = keys.lowest_above(key);
      if (child.kind == BoxChild::Kind::kNode) {
        visit(child.first);
      } else if (child.kind == BoxChild::Kind::kEqualRows) {
        offer_equal_rows({boxes_.rows + child.first, child.rows});
      } else {
        for (size_t done = 0; done < child.rows && limit_ >= 0; done += Boxes::kLanes) {
          scan(child.first + done, std::min<size_t>(child.rows - done, Boxes::kLanes));
        }
      }
    }
  }

  HWY_INLINE void scan(size_t position, uint32_t count) {
    count_step();
    const LaneKeys keys(count, [&](auto zero, const auto& load) HWY_ATTR {
      return score_rows<kForm>(boxes_, position, point_.data(), zero, load);
    });
    std::array<RowNumber, Boxes::kLanes> passed;
    for (uint32_t lanes = keys.lanes_within(limit_); lanes != 0;) {
      size_t size = 0;
      const auto pass = [&](uint32_t lane) {
        passed[size] = boxes_.rows[position + lane];
        problem_.table.prefetch(passed[size++]);
        lanes &= ~(1U << lane);
      };
      // The best rows fill the query's list first, and their radius then rules out most others.
      if (lacking_ > 0 && lacking_ < static_cast<size_t>(std::popcount(lanes))) {
        for (int32_t key = -1; size < lacking_;)
          pass(LaneKeys::lane_of(key = keys.lowest_above(key)));
      } else {
        for (uint32_t left = lanes; left != 0; left &= left - 1) pass(std::countr_zero(left));
      }
      lacking_ -= std::min(lacking_, size);
      offer(std::span(passed).first(size));
      lanes &= keys.lanes_within(limit_);
    }
  }

  // The rows after the first k that count would lose their ties.
  void offer_equal_rows(std::span<const RowNumber> rows) {
    const Goal& goal = problem_.goal;
    size_t size = goal.exclude_self ? 0 : std::min(goal.k, rows.size());
    for (size_t counted = size; counted < goal.k && size < rows.size(); ++size) {
      if (size % 65536 == 65535) walks_.call.check();
      counted += problem_.table.ids[rows[size]] != problem_.queries.ids[query_] ? 1 : 0;
    }
    lacking_ -= std::min(lacking_, size);
    offer(rows.first(size));
  }

  void count_step() {
    if (++steps_ % 4096 == 0) walks_.call.check();
    spend(walks_.prices.step);
  }

  // Returns false for a query that is given up. No key is then within its limit.
  bool spend(double seconds) {
    seconds_ += seconds;
    if (seconds_ <= walks_.most_seconds) return true;
    limit_ = -1;
    return false;
  }

  const Walks& walks_;
  const Boxes boxes_;
  Ranking& ranking_;
  const Problem& problem_;
  const Quantizer quantizer_;
  unsigned thread_;
  size_t steps_ = 0;

  RowNumber query_ = 0;
  double seconds_ = 0;
  std::array<float, BoxTree::kMostColumns> point_{};
  Tolerance tolerance_;
  size_t lacking_ = 0;  // the offers that it takes to fill the query's list
  double radius_ = 0;
  int32_t limit_ = 0;  // of the keys within that radius
};

template <Form kForm>
double walk_form(const Walks& walks, std::span<const RowNumber> queries, unsigned thread) {
  constexpr size_t kAhead = 4;
  Walk<kForm> walk(walks, thread);
  double seconds = 0;
  for (size_t i = 0; i < queries.size(); ++i) {
    if (i + kAhead < queries.size()) walks.ranking.prefetch(queries[i + kAhead]);
    seconds += walk.search(queries[i]);
  }
  return seconds;
}

// Returns what the queries have cost.
double walk_tree(const Walks& walks, std::span<const RowNumber> queries, unsigned thread) {
  const auto kernel = with_box_form(walks.ranking.problem().space.form(),
                                    [](auto form) { return walk_form<decltype(form)::value>; });
  return kernel(walks, queries, thread);
}

}  // namespace pgp::cpu::match::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::match {
namespace {

constexpr size_t kMostTrials = 32;

// In the order of space, each query finds in the cache what the one before it has read.
Buffer<RowNumber> in_order(const Walks& walks, std::span<const RowNumber> queries) {
  const Problem& problem = walks.ranking.problem();
  const Boxes boxes = walks.tree.boxes();
  if (problem.queries.values == problem.table.values && queries.size() == boxes.count &&
      queries.back() == boxes.count - 1) {
    queries = {boxes.rows, boxes.count};
  } else if (queries.size() >= 4096 && walks.tree.host_bytes() > 512 * kKiB) {
    return BoxTree::order_in_space(walks.call, walks.tree.quantizer_for(problem.space),
                                   problem.queries, queries);
  }
  Buffer<RowNumber> ordered;
  append_in_chunks(walks.call, ordered, queries);
  return ordered;
}

// Searches for at most kMostTrials queries, which together may take half as long as the whole
// problem would without boxes. Adds those that are given up to `left`, and returns whether the
// boxes pay.
bool try_out(Walks walks, std::span<const RowNumber> queries, Buffer<RowNumber>& left) {
  const BoxPrices& prices = walks.prices;
  const auto shares = static_cast<double>(std::max<size_t>(queries.size(), walks.call.threads()));
  walks.most_seconds = std::max(prices.without_boxes / (2 * shares), 2e-5);
  std::array<double, kMostTrials> seconds{};
  walks.call.parallel_ranges(queries.size(), 4, [&](size_t begin, size_t end, unsigned thread) {
    for (size_t i = begin; i < end; ++i) {
      seconds[i] = PGP_BEST_VERSION(walk_tree)(walks, queries.subspan(i, 1), thread);
    }
  });
  double total = 0;
  for (size_t i = 0; i < queries.size(); ++i) {
    if (seconds[i] > walks.most_seconds) {
      walks.ranking.forget(queries[i]);
      left.push_back(queries[i]);
    }
    // Any kernel has to offer the neighbours.
    total += seconds[i] -
             prices.offer * static_cast<double>(walks.ranking.neighbours(queries[i]).size());
  }
  // A step's price is the less certain, so a near draw goes to the other kernel.
  return 1.5 * total / static_cast<double>(queries.size()) <
             prices.without_boxes / static_cast<double>(walks.ranking.problem().queries.count) &&
         2 * left.size() < queries.size();
}

void walk_all(const Walks& walks, std::span<const RowNumber> queries) {
  Call& call = walks.call;
  std::atomic<size_t> done = walks.ranking.begin();
  const size_t grain = std::clamp<size_t>(queries.size() / (size_t{8} * call.threads()), 4, 512);
  call.parallel_ranges(queries.size(), grain, [&](size_t begin, size_t end, unsigned thread) {
    PGP_BEST_VERSION(walk_tree)(walks, queries.subspan(begin, end - begin), thread);
    call.set_progress(static_cast<double>(done += end - begin) /
                      static_cast<double>(walks.ranking.problem().queries.count));
  });
}

}  // namespace

Buffer<RowNumber> search_boxes(Call& call, const BoxTree& tree, std::span<const RowNumber> queries,
                               Ranking& ranking, bool may_give_up) {
  call.add_slices(1);
  const Walks walks{call, tree, ranking, box_prices(ranking.problem())};
  Buffer<RowNumber> ordered = in_order(walks, queries);
  Buffer<RowNumber> left;
  if (may_give_up) {
    // Some queries from all over go first.
    const size_t trials = std::min(kMostTrials, ordered.size());
    const size_t rest = ordered.size() - trials;
    for (size_t i = 0; i < trials; ++i) std::swap(ordered[i * rest / trials], ordered[rest + i]);
    const bool pays = try_out(walks, std::span(ordered).last(trials), left);
    ordered.resize(rest);
    if (!pays) {
      ordered.append(left);
      return ordered;
    }
  }
  walk_all(walks, ordered);
  return left;
}

}  // namespace pgp::cpu::match
#endif
