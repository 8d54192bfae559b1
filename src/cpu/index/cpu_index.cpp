// Searching an index's copy on threads.
#include <deque>

#include "cpu/families.h"
#include "cpu/index/first_pass.h"

namespace pgp::cpu::index {
namespace {

constexpr size_t kRows = PanelLayout::kRows;

// Scores every row of at most kMostPanelsInStep panels.
void score_all(Call& call, const IndexCopy& copy, size_t first, size_t end, Selections selections) {
  // So many panels stay in the nearest cache for all the queries.
  const size_t step = std::max<size_t>(24 * kKiB / copy.layout().bytes(), 1);
  std::array<std::array<Scored, kMostPanelsInStep * kRows>, kGroupQueries> passed;
  std::array<Scoring, kGroupQueries> group;
  for (; first < end && !selections.empty(); first += step) {
    call.check();
    for (size_t done = 0; done < selections.size();) {
      const size_t size = selections.size() - done >= kGroupQueries ? kGroupQueries : 1;
      for (size_t i = 0; i < size; ++i) {
        group[i] = selections[done + i]->begin_step(passed[i].data());
      }
      score_panels(copy, first, std::min(end, first + step), std::span(group).first(size));
      for (size_t i = 0; i < size; ++i) selections[done++]->end_step(group[i]);
    }
  }
}

// Whether the filter alone spares most panels their reading, by a sample of them.
bool is_selective(const IndexCopy& copy, const Filter& filter) {
  constexpr size_t kSamples = 32;
  if (filter.conditions.empty()) return false;
  const pgp::match::Shuffle order(copy.panels());
  size_t needed = 0;
  for (size_t i = 0; i < kSamples; ++i) {
    needed += passing_rows(copy.panel(order[i]), filter) != 0 ? 1 : 0;
  }
  return needed < kSamples / 2;
}

class IndexProcessor : public Processor {
 public:
  explicit IndexProcessor(Call& call) : call_(call) {}

  Location location() const override { return Location::kHost; }

  Shortlists pass(const IndexCopy& copy, std::span<const Query* const> queries) override {
    std::deque<Selection> selections;
    for (const Query* query : queries) selections.emplace_back(call_, *query);
    // The selections that take the first pass, and those that do not.
    Buffer<Selection*> pruned;
    Buffer<Selection*> plain;
    const bool may_prune = is_integer_form(copy.quantizer().form()) &&
                           copy.panels() >= kFewestPrunedPanels &&
                           copy.layout().quads >= kFewestPrunedQuads;
    for (Selection& selection : selections) {
      call_.check();
      const bool prunes = may_prune && !is_selective(copy, selection.query().filter);
      (prunes ? pruned : plain).push_back(&selection);
    }
    auto short_rows = pruned.empty() ? nullptr : ShortRows::of(call_, copy, pruned.size());
    if (short_rows && short_rows->backoff.sits_out()) short_rows = nullptr;
    std::optional<FirstPass> first_pass;
    const bool multiplies_bytes = prune::byte_product_for(copy.layout().quads) != prune::kWidening;
    // On the copy's own panels, a query or two wait only for the memory.
    if (short_rows || (pruned.size() > 2 && multiplies_bytes)) {
      call_.note_kernel(short_rows ? "axes" : "bytes");
      first_pass.emplace(call_, copy, short_rows.get(), pruned);
    } else {
      plain.append(pruned);
    }

    const size_t panel_bytes = copy.layout().bytes();
    const size_t step = std::clamp<size_t>(256 * kKiB / panel_bytes, 1, kMostPanelsInStep);
    const size_t chunk = ceil_div(call_.slice_bytes(512 * kKiB), panel_bytes);
    const size_t chunks = ceil_div(copy.panels(), chunk);
    const pgp::match::Shuffle order(chunks);
    call_.add_slices(chunks);
    std::atomic<size_t> unpruned = 0;  // pairs of a panel and a query
    call_.parallel_for(chunks, [&](size_t task, unsigned) {
      const size_t last = std::min(copy.panels(), (order[task] + 1) * chunk);
      Buffer<Selection*> left;
      for (size_t first = order[task] * chunk; first < last; first += step) {
        call_.check();
        const size_t end = std::min(last, first + step);
        left.assign(plain);
        if (first_pass) first_pass->run_step(first, end, left);
        if (left.size() > plain.size()) unpruned += (left.size() - plain.size()) * (end - first);
        score_all(call_, copy, first, end, left);
      }
    });
    if (short_rows) short_rows->backoff.note(2 * unpruned > pruned.size() * copy.panels());
    Shortlists lists;
    for (Selection& selection : selections) lists.emplace_back(selection.finish());
    return lists;
  }

 private:
  static constexpr size_t kFewestPrunedPanels = 256;
  static constexpr size_t kFewestPrunedQuads = 8;

  Call& call_;
};

}  // namespace

}  // namespace pgp::cpu::index

std::unique_ptr<pgp::index::Processor> pgp::cpu::make_index_processor(Call& call) {
  return std::make_unique<index::IndexProcessor>(call);
}
