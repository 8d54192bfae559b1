#include "engine/jobs/example_jobs.h"

#include <shared_mutex>

#include "core/memory/page_toucher.h"

namespace pgp::engine {
namespace {

using match::FeatureTable;

bool have_one_shape(const FeatureTable& a, const FeatureTable& b) {
  return a.width == b.width && a.is_double == b.is_double && a.is_packed == b.is_packed &&
         a.are_incomplete.empty() == b.are_incomplete.empty() &&
         a.cardinalities.size() == b.cardinalities.size() &&
         a.outcomes.empty() == b.outcomes.empty() && a.id_images.empty() == b.id_images.empty();
}

// Several threads may append at once. They copy side by side, and stop only while the table moves.
class ExampleDraft : public Draft {
 public:
  void open_feed(const OpenFeed& feed) {
    const std::lock_guard lock(mutex_);
    allowance_ = feed.allowance;
    expected_bytes_ = std::min(feed.expected_bytes, feed.allowance);
  }

  // Takes over the first table, if that is `ours`. Returns whether there is room for more.
  bool append(TablePointer& rows, bool is_ours) {
    require(rows && rows->is_consistent());
    std::unique_lock lock(mutex_);
    if (is_closed_) return false;
    if (rows->count() == 0) return true;
    const BudgetScope charged(budget_);
    if (!table_ && is_ours) {
      table_ = std::move(rows);
      return true;
    }
    if (!table_) {
      table_ = std::make_shared<FeatureTable>();
      table_->is_double = rows->is_double;
      table_->is_packed = rows->is_packed;
      table_->width = rows->width;
      table_->cardinalities = rows->cardinalities;
    }
    require(table_->count() == 0 ? table_->rows().value_bytes() == rows->rows().value_bytes()
                                 : have_one_shape(*table_, *rows));
    std::unique_lock moving(values_mutex_, std::defer_lock);
    if (!table_->has_room_for(*rows)) {
      moving.lock();
      grow_towards_estimate();
    }
    std::byte* place = append_or_close(*rows);
    if (moving) moving.unlock();
    const bool has_room = table_->used_bytes() < allowance_;
    const std::span<std::byte> page = is_ours ? std::span<std::byte>() : claim_fresh_page();
    const std::shared_lock copying(values_mutex_);
    lock.unlock();
    touch_pages(page);
    std::ranges::copy(rows->values(), place);
    return has_room;
  }

  void widen(Call& call, const Gap& gap) {
    const std::scoped_lock lock(mutex_, values_mutex_);
    if (table_) gap.insert_into(call, *table_);
  }

  void close() override {
    const std::scoped_lock lock(mutex_, values_mutex_);
    is_closed_ = true;
  }

  // Once it is closed. Null if it has no rows.
  TablePointer take() { return std::move(table_); }

 private:
  // All workers wait while the table moves, so it takes long steps. But the estimate may be far too
  // high, so nothing is evicted for it.
  void grow_towards_estimate() {
    const size_t used = table_->values().size();
    const size_t step = std::min(std::max(2 * used, 32 * kMiB), budget_->unused() / 4);
    const size_t bytes = std::min(used + step, expected_bytes_);
    if (bytes > used + 8 * kMiB) table_->reserve_values(bytes);
  }

  // Threads that write to a fresh huge page at once would each have the kernel clear one. So they
  // take turns to touch the pages that lie a little ahead.
  std::span<std::byte> claim_fresh_page() {
    const std::span<std::byte> memory = table_->value_memory();
    const size_t end = std::min(memory.size(), table_->values().size() + 8 * kHugePage);
    if (touched_bytes_ + kHugePage > end) return {};
    return memory.subspan(std::exchange(touched_bytes_, touched_bytes_ + kHugePage), kHugePage);
  }

  // A worker's failure must not leave half a slice to its leader, which then finds rows missing.
  std::byte* append_or_close(const FeatureTable& rows) {
    is_closed_ = true;
    std::byte* place = table_->append_but_values(rows);
    is_closed_ = false;
    return place;
  }

  std::shared_ptr<MemoryBudget> budget_ = BudgetScope::current();
  std::mutex mutex_;
  std::shared_mutex values_mutex_;
  TablePointer table_;
  size_t allowance_ = SIZE_MAX;
  size_t expected_bytes_ = 0;
  size_t touched_bytes_ = 0;
  bool is_closed_ = false;
};

// Replaces every `stride`-th number, from `first` on, by its code.
template <class T>
void recode(Call& call, Buffer<T>& numbers, std::span<const Code> codes, size_t first = 0,
            size_t stride = 1) {
  call.parallel_ranges(numbers.size() / stride, 65536, [&](size_t begin, size_t end, unsigned) {
    for (size_t row = begin; row < end; ++row) {
      T& number = numbers[row * stride + first];
      if (number == kNoCode) continue;
      require(number >= 0 && number < static_cast<T>(codes.size()));
      number = codes[static_cast<size_t>(number)];
    }
  });
}

}  // namespace

void Gap::insert_into(Call& call, FeatureTable& table) const {
  require(place <= table.width && added <= match::kMaxFeatures &&
          table.width <= match::kMaxFeatures);
  table.insert_missing(call, place, added);
}

void AppendExamples::run(Task& task) { task.draft<ExampleDraft>()->append(rows, true); }

void WidenExamples::run(Task& task) const { task.draft<ExampleDraft>()->widen(task.call(), gap); }

uint64_t OpenFeed::run(Task& task) const {
  const auto draft = task.draft<ExampleDraft>();
  draft->open_feed(*this);
  return task.runner().drafts.add(draft);
}

bool FeedExamples::run(Session& session) {
  const auto draft = std::dynamic_pointer_cast<ExampleDraft>(session.runner().drafts.find(ticket));
  return draft && draft->append(rows, false);
}

Built BuildExamples::run(Task& task) {
  Call& call = task.call();
  const TablePointer shape = last_rows;
  task.draft<ExampleDraft>()->append(last_rows, true);
  TablePointer table = task.take_draft<ExampleDraft>()->take();
  if (!table || table->count() == 0) table = shape;
  table->number_types = shape->number_types;
  table->cardinalities = shape->cardinalities;
  // Only a worker's failure leaves it otherwise.
  if (!table->is_consistent()) {
    table = std::make_shared<FeatureTable>();
    return {task.hold(table)};
  }

  require(nominal_codes.size() == table->cardinalities.size());
  require(id_codes.empty() || table->id_images.empty());
  if (!id_codes.empty()) recode(call, table->ids, id_codes);
  if (!label_codes.empty()) recode(call, table->outcomes, label_codes);
  for (size_t i = 0; i < nominal_codes.size(); ++i) {
    require(are_below(nominal_codes[i], table->cardinalities[i]));
    recode(call, table->codes, nominal_codes[i], i, nominal_codes.size());
  }
  table->shrink_to_fit();
  return {task.hold(table), table->bytes(), table->count()};
}

}  // namespace pgp::engine
