#include <array>
#include <deque>
#include <mutex>

#include "core/exec/top_k.h"
#include "core/index/search.h"
#include "core/match/rows.h"
#include "cpu/families.h"
#include "cpu/index/kernel.h"

namespace pgp::cpu::index {
namespace {

constexpr size_t kMostPanelsInStep = 16;

// One query's best rows, which all threads add to.
class Selection : Immovable {
 public:
  Selection(Call& call, const Query& query)
      : query_(query),
        pairs_(pair_up(query.encoded)),
        lowest_(TopK<Scored>::lazy(call, query.wanted)) {}

  Scoring begin_step(Scored* passed) const {
    return {&query_, pairs_.data(), cutoff_.load(std::memory_order_relaxed), passed};
  }

  void end_step(const Scoring& step) {
    if (step.count == 0) return;
    const std::lock_guard lock(mutex_);
    for (const Scored& row : std::span(step.passed, step.count)) lowest_.offer(row);
    if (const Scored* kth = lowest_.kth()) cutoff_ = kth->score;
  }

  Shortlist finish() {
    const auto cutoff = lowest_.kth() != nullptr ? std::optional(cutoff_.load()) : std::nullopt;
    return {lowest_.take(), cutoff};
  }

 private:
  const Query& query_;
  Buffer<int32_t> pairs_;
  std::atomic<float> cutoff_ = HUGE_VALF;
  std::mutex mutex_;
  TopK<Scored> lowest_;
};

void run_step(const IndexCopy& copy, size_t first, size_t end, std::deque<Selection>& selections) {
  std::array<std::array<Scored, kMostPanelsInStep * PanelLayout::kRows>, kGroupQueries> passed;
  std::array<Scoring, kGroupQueries> group;
  for (size_t done = 0; done < selections.size();) {
    const size_t size = selections.size() - done >= kGroupQueries ? kGroupQueries : 1;
    for (size_t i = 0; i < size; ++i) group[i] = selections[done + i].begin_step(passed[i].data());
    score_panels(copy, first, end, std::span(group).first(size));
    for (size_t i = 0; i < size; ++i) selections[done++].end_step(group[i]);
  }
}

class IndexProcessor : public Processor {
 public:
  explicit IndexProcessor(Call& call) : call_(call) {}

  Location location() const override { return Location::kHost; }

  Shortlists pass(const IndexCopy& copy, std::span<const Query* const> queries) override {
    std::deque<Selection> selections;
    for (const Query* query : queries) selections.emplace_back(call_, *query);
    const size_t panel_bytes = copy.layout().bytes();
    // A step's panels stay in the nearest cache for all the queries.
    const size_t step = std::clamp<size_t>(24 * kKiB / panel_bytes, 1, kMostPanelsInStep);
    const size_t chunk = ceil_div(call_.slice_bytes(512 * kKiB), panel_bytes);
    const size_t chunks = ceil_div(copy.panels(), chunk);
    const pgp::match::Shuffle order(chunks);
    call_.add_slices(chunks);
    call_.parallel_for(chunks, [&](size_t task, unsigned) {
      const size_t last = std::min(copy.panels(), (order[task] + 1) * chunk);
      for (size_t first = order[task] * chunk; first < last; first += step) {
        call_.check();
        run_step(copy, first, std::min(last, first + step), selections);
      }
    });
    Shortlists lists;
    for (Selection& selection : selections) lists.emplace_back(selection.finish());
    return lists;
  }

 private:
  Call& call_;
};

}  // namespace

}  // namespace pgp::cpu::index

std::unique_ptr<pgp::index::Processor> pgp::cpu::make_index_processor(Call& call) {
  return std::make_unique<index::IndexProcessor>(call);
}
