#include "pg/functions/itemsets/basket_feed.h"

#include "engine/jobs/basket_draft.h"
#include "pg/feed/worker_feed.h"

namespace pgp::pg {
namespace {

class BasketFeed : public WorkerFeed {
 public:
  BasketFeed(std::span<const ValueType> columns, uint64_t ticket)
      : WorkerFeed(ticket),
        has_ids_(columns.size() == 2),
        has_arrays_(columns.back().element().has_value()) {
    listed.emplace_back(columns.back().element().value_or(columns.back()));
    if (has_ids_) listed.emplace_back(columns[0]);
  }

 private:
  std::optional<size_t> feed(const Datum* values, const bool* nulls) override {
    const size_t last = has_ids_ ? 1 : 0;
    if (nulls[0] || nulls[last]) return std::nullopt;
    const Code basket = has_ids_ ? listed[1].add(values[0]) : 0;
    if (!has_ids_ || job_.runs.empty() || job_.runs.back().basket != basket) {
      job_.runs.push_back({basket, 0});
    }
    const size_t before = job_.items.size();
    if (has_arrays_) {
      listed[0].add_elements(values[last], job_.items);
    } else {
      job_.items.push_back(listed[0].add(values[last]));
    }
    job_.runs.back().items += job_.items.size() - before;
    return job_.items.size() * sizeof(Code) + job_.runs.size() * sizeof(itemsets::Run);
  }

  void send_slice(engine::FeedHead head) override {
    job_.head = std::move(head);
    job_.items.clear(send(job_));
    job_.runs.clear();
  }

  bool has_ids_;
  bool has_arrays_;
  engine::FeedBaskets job_;
};

}  // namespace

RowFilterRecipe basket_feed(uint64_t ticket) { return {"pgp_make_basket_feed", state_of(ticket)}; }

// The asm label gives it a name that a worker can look up.
__attribute__((visibility("default")))
RowFilterRecipe::Make make_basket_feed asm("pgp_make_basket_feed");

std::unique_ptr<RowFilter> make_basket_feed(std::span<const ValueType> columns,
                                            std::string_view state) {
  return std::make_unique<BasketFeed>(columns, load_unaligned<uint64_t>(state.data()));
}

}  // namespace pgp::pg
