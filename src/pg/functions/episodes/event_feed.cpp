#include "pg/functions/episodes/event_feed.h"

#include "engine/jobs/log_draft.h"
#include "pg/feed/worker_feed.h"
#include "pg/functions/episodes/time_reader.h"

namespace pgp::pg {
namespace {

class EventFeed : public WorkerFeed {
 public:
  EventFeed(std::span<const ValueType> columns, uint64_t ticket)
      : WorkerFeed(ticket),
        columns_(columns.begin(), columns.end()),
        time_index_(columns.size() > 2 ? 1 : 0),
        has_arrays_(columns[time_index_ + 1].element().has_value()) {
    const ValueType& event = columns[time_index_ + 1];
    listed.emplace_back(event.element().value_or(event));
    if (time_index_ > 0) listed.emplace_back(columns[0]);
  }

 private:
  std::optional<size_t> feed(const Datum* values, const bool* nulls) override {
    if (std::find(nulls, nulls + columns_.size(), true) != nulls + columns_.size()) {
      return std::nullopt;
    }
    const std::optional<int64_t> time = exact_time(columns_[time_index_], values[time_index_]);
    if (!time) return std::nullopt;
    const Datum event = values[time_index_ + 1];
    if (!has_arrays_) [[likely]] {
      const Code place = listed[0].add(event);
      return add(values, *time, {&place, 1});
    }
    elements_.clear();
    listed[0].add_elements(event, elements_);
    return elements_.empty() ? std::nullopt : std::optional(add(values, *time, elements_));
  }

  size_t add(const Datum* values, int64_t time, std::span<const Code> events) {
    const int64_t tiebreak = columns_.size() == 4 ? columns_[3].integer(values[3]) : 0;
    const Code sequence = time_index_ > 0 ? listed[1].add(values[0]) : 0;
    for (const Code event : events) job_.records.push_back({time, tiebreak, sequence, event});
    return job_.records.size() * sizeof(episodes::Record);
  }

  void send_slice(engine::FeedHead head) override {
    job_.head = std::move(head);
    job_.records.clear(send(job_));
  }

  std::vector<ValueType> columns_;
  size_t time_index_;
  bool has_arrays_;
  Buffer<Code> elements_;
  engine::FeedEvents job_;
};

}  // namespace

RowFilterRecipe event_feed(uint64_t ticket) { return {"pgp_make_event_feed", state_of(ticket)}; }

// The asm label gives it a name that a worker can look up.
__attribute__((visibility("default")))
RowFilterRecipe::Make make_event_feed asm("pgp_make_event_feed");

std::unique_ptr<RowFilter> make_event_feed(std::span<const ValueType> columns,
                                           std::string_view state) {
  return std::make_unique<EventFeed>(columns, load_unaligned<uint64_t>(state.data()));
}

}  // namespace pgp::pg
