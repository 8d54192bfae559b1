#include "pg/feed/worker_feed.h"

extern "C" {
#include "access/parallel.h"
}

namespace pgp::pg {
namespace {

Interner fresh_interner(const ValueType& type) {
  return {[] { InterruptListener().idle(); }, type};
}

}  // namespace

ListedColumn::ListedColumn(const ValueType& type) : interner_(fresh_interner(type)) {}

void ListedColumn::add_elements(Datum array, Buffer<Code>& places) {
  const size_t before = places.size();
  interner_.add_elements(array, places);
  note_new_values();
  if (first_place_ == 0) return;
  for (Code& place : std::span(places).subspan(before)) place += first_place_;
}

void ListedColumn::note_new_values() {
  const ValueList& values = interner_.values();
  for (; noted_ < values.size(); ++noted_) {
    if (values.type().storage.by_value) {
      new_values_.words.push_back(values[noted_]);
      continue;
    }
    const std::string_view image = values.image_of(values[noted_]);
    new_values_.words.push_back(image.size());
    new_values_.images.append(image);
  }
}

// A worker remembers only so much. A value that it has forgotten is listed again.
engine::FedValues ListedColumn::take_new_values() {
  constexpr size_t kMostHeldBytes = kMiB;
  if ((held_bytes_ += new_bytes()) > kMostHeldBytes) {
    interner_ = fresh_interner(interner_.values().type());
    first_place_ += std::exchange(noted_, 0);
    held_bytes_ = 0;
  }
  return std::exchange(new_values_, {});
}

WorkerFeed::WorkerFeed(uint64_t ticket)
    : ticket_(ticket), link_(backend().engines.acquire_if_running()) {
  if (link_) link_->set_listener(&listener_);
}

bool WorkerFeed::keeps(const Datum* values, const bool* nulls) {
  std::optional<size_t> bytes = link_ ? feed(values, nulls) : std::nullopt;
  if (!bytes) return true;
  ++rows_;
  for (const ListedColumn& column : listed) *bytes += column.new_bytes();
  if (*bytes >= engine::kSliceBytes) end_slice();
  return false;
}

void WorkerFeed::finish() {
  is_finishing_ = true;
  if (link_) end_slice();
}

void WorkerFeed::end_slice() {
  engine::FeedHead head{ticket_, static_cast<uint32_t>(ParallelWorkerNumber + 1),
                        std::exchange(rows_, 0)};
  for (ListedColumn& column : listed) head.new_values.push_back(column.take_new_values());
  send_slice(std::move(head));
}

}  // namespace pgp::pg
