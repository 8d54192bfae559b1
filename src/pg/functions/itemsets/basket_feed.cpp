#include "pg/functions/itemsets/basket_feed.h"

#include "engine/jobs/basket_feed_jobs.h"
#include "pg/engine/feed_link.h"

extern "C" {
#include "access/parallel.h"
}

namespace pgp::pg {
namespace {

using engine::FedRuns;

// The leader gets the rows with a NULL, a long array, or an item that is negative or large. It also
// gets those that the engine does not take.
class Feed : public RowFilter {
 public:
  Feed(std::span<const ValueType> columns, uint64_t ticket)
      : has_ids_(columns.size() == 2),
        has_arrays_(columns.back().element().has_value()),
        item_(columns.back().element().value_or(columns.back())),
        job_{ticket, static_cast<uint32_t>(ParallelWorkerNumber + 1)} {}

  bool keeps(const Datum* values, const bool* nulls) override {
    const size_t last = has_ids_ ? 1 : 0;
    if (!link_.is_open() || nulls[0] || nulls[last]) return true;
    FedRuns& runs = job_.runs;
    const size_t before = runs.items.size();
    if (!(has_arrays_ ? add_array(values[last]) : add_item(values[last]))) {
      runs.items.resize(before);
      return true;
    }
    if (!has_ids_ || runs.ids.empty() || runs.ids.back() != values[0]) {
      if (has_ids_) runs.ids.push_back(values[0]);
      runs.lengths.push_back(0);
    }
    runs.lengths.back() += runs.items.size() - before;
    ++runs.rows;
    if ((runs.items.size() + 3 * runs.lengths.size()) * sizeof(Code) >= engine::kSliceBytes) {
      send(false);
    }
    return false;
  }

  void finish() override {
    if (link_.is_open()) send(true);
  }

 private:
  bool add_item(Datum value) {
    const auto item = static_cast<uint64_t>(item_.integer(value));
    job_.runs.items.push_back(item);
    return item < FedRuns::kItemLimit;
  }

  bool add_array(Datum value) {
    const ArrayView array(value);
    if (array.size() * sizeof(Code) > engine::kSliceBytes || array.has_nulls()) return false;
    if (item_.oid == INT4OID) return add_elements<int32_t>(array);
    return item_.oid == INT8OID ? add_elements<int64_t>(array) : add_elements<int16_t>(array);
  }

  template <class Integer>
  bool add_elements(const ArrayView& array) {
    const size_t count = array.size();
    const char* data = array.data();
    Code* out = job_.runs.items.extend(count);
    uint64_t bits = 0;
    for (size_t i = 0; i < count; ++i) {
      const int64_t item = load_unaligned<Integer>(data + i * sizeof(Integer));
      bits |= item;
      out[i] = item;
    }
    return bits < FedRuns::kItemLimit;
  }

  void send(bool is_last) {
    FedRuns& runs = job_.runs;
    runs.items.clear(link_.send(job_, is_last));
    runs.rows = 0;
    runs.ids.clear();
    runs.lengths.clear();
  }

  bool has_ids_;
  bool has_arrays_;
  ValueType item_;
  engine::FeedBaskets job_;
  FeedLink<engine::FeedBaskets> link_;
};

}  // namespace

bool can_feed_baskets(const TableExpr& table) {
  const std::vector<Column>& columns = table.columns();
  const ValueType& items = columns.back().type;
  return items.element().value_or(items).is_integer() &&
         (columns.size() == 1 || columns[0].type.storage.by_value);
}

RowFilterRecipe basket_feed(uint64_t ticket) {
  return {"pgp_make_basket_feed", {reinterpret_cast<const char*>(&ticket), sizeof(ticket)}};
}

// The asm label gives it a name that a worker can look up.
__attribute__((visibility("default")))
RowFilterRecipe::Make make_basket_feed asm("pgp_make_basket_feed");

std::unique_ptr<RowFilter> make_basket_feed(std::span<const ValueType> columns,
                                            std::string_view state) {
  return std::make_unique<Feed>(columns, load_unaligned<uint64_t>(state.data()));
}

}  // namespace pgp::pg
