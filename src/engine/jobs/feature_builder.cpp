#include "engine/jobs/feature_builder.h"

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

}  // namespace

void FeatureBuilder::begin_stream(match::PatternQuery query, size_t kept_bytes) {
  require(!stream && !is_open_to_workers_ && kept_bytes < MemoryBudget::kUnlimited);
  stream.emplace(std::move(query), kept_bytes);
}

size_t FeatureBuilder::expect(const Call& call, size_t rows) {
  is_open_to_workers_ = true;
  expected_rows_ = std::min(rows, match::kMaxRows);
  allowance_ = stream ? stream->kept_bytes() : call.available_for(workspace::kFedRows);
  return allowance_ + (stream ? call.available_for(workspace::kStreamedRows) : 0);
}

bool FeatureBuilder::keeps(const FeatureTable& rows) {
  require(rows.is_consistent());
  return !stream || rows.count() == 0 || stream->keeps(rows);
}

RowRange FeatureBuilder::append(TablePointer& rows, bool is_leaders) {
  std::unique_lock lock(mutex_);
  if (has_lost_rows_ || rows->count() == 0) return {};
  const BudgetScope charged(budget_);
  has_fed_rows_ = has_fed_rows_ || !is_leaders;
  if (!table_ && is_leaders) {
    table_ = std::move(rows);
    return {0, table_->count()};
  }
  if (!table_) {
    table_ = std::make_shared<FeatureTable>();
    table_->is_double = rows->is_double;
    table_->is_packed = rows->is_packed;
    table_->width = rows->width;
    table_->cardinalities = rows->cardinalities;
  }
  if (table_->count() == 0 ? table_->rows().value_bytes() != rows->rows().value_bytes()
                           : !have_one_shape(*table_, *rows)) {
    // Each worker goes by its own first row. The read without a feed names the rows that differ.
    require(has_fed_rows_);
    has_lost_rows_ = true;
    return {};
  }
  std::unique_lock moving(values_mutex_, std::defer_lock);
  if (!table_->has_capacity_for(*rows)) {
    moving.lock();
    grow_towards_estimate();
  }
  std::byte* values = nullptr;
  try {
    values = table_->append_but_values(*rows);
  } catch (...) {
    // The table may hold half of the slice, and must take no other.
    has_lost_rows_ = true;
    throw;
  }
  if (moving) moving.unlock();
  const RowRange range{table_->count() - rows->count(), table_->count()};
  const std::span<std::byte> page = is_leaders ? std::span<std::byte>() : claim_fresh_page();
  const std::shared_lock copying(values_mutex_);
  lock.unlock();
  touch_pages(page);
  std::ranges::copy(rows->values(), values);
  return range;
}

void FeatureBuilder::widen(Call& call, const Gap& gap) {
  const std::scoped_lock lock(mutex_, values_mutex_);
  // The workers' rows have the whole width already, so the table cannot be widened as one.
  if (has_fed_rows_) {
    has_lost_rows_ = true;
  } else if (table_) {
    gap.insert_into(call, *table_);
  }
}

TablePointer FeatureBuilder::take() {
  require(!has_lost_rows_);
  return std::move(table_);
}

// All workers wait while the table moves, so the table grows in long steps. But the planner's
// estimate may be far too high, so nothing is evicted for them.
void FeatureBuilder::grow_towards_estimate() {
  const size_t used = table_->values().size();
  const size_t step = std::min(std::max(2 * used, 32 * kMiB), budget_->unused() / 4);
  const size_t bytes =
      std::min({used + step, expected_rows_ * table_->rows().value_bytes(), allowance_});
  if (bytes > used + 8 * kMiB) table_->reserve_values(bytes);
}

// Threads that write to a fresh huge page at once would each have the kernel clear one. So the
// threads take turns to touch the pages that lie a little ahead.
std::span<std::byte> FeatureBuilder::claim_fresh_page() {
  const std::span<std::byte> memory = table_->value_memory();
  const size_t end = std::min(memory.size(), table_->values().size() + 8 * kHugePage);
  if (touched_bytes_ + kHugePage > end) return {};
  return memory.subspan(std::exchange(touched_bytes_, touched_bytes_ + kHugePage), kHugePage);
}

}  // namespace pgp::engine
