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
class ExampleDraft : public Feed {
 public:
  struct Range {
    size_t begin;
    size_t end;
  };
  // The rows themselves go to the table at once.
  struct LaneRows : Rows {
    Buffer<Range> ranges;
  };

  // Returns the bytes that the workers may add. Those of a stream add rows and then matches.
  size_t expect(const Call& call, const OpenExampleFeed& feed) {
    const std::lock_guard lock(mutex_);
    feed_ = feed;
    if (!stream) return call.available_for(workspace::kFedRows);
    return stream->kept_bytes() + call.available_for(workspace::kStreamedRows);
  }

  void begin_stream(match::PatternQuery query, size_t kept_bytes) {
    require(!stream && !was_opened() && kept_bytes < MemoryBudget::kUnlimited);
    stream.emplace(std::move(query), kept_bytes);
  }

  // Whether the rows are for append(), and not for the stream.
  bool keeps(const TablePointer& rows) {
    require(rows && rows->is_consistent());
    return !stream || rows->count() == 0 || stream->keeps(*rows);
  }

  // Takes over the first table, if that is `ours`. Returns where the rows are.
  Range append(TablePointer& rows, bool is_ours) {
    std::unique_lock lock(mutex_);
    if (is_spoiled() || rows->count() == 0) return {};
    const BudgetScope charged(budget);
    has_fed_rows_ = has_fed_rows_ || !is_ours;
    if (!table_ && is_ours) {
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
      // Each worker goes by its own first row. A read without them names the rows that differ.
      require(has_fed_rows_);
      spoil();
      return {};
    }
    std::unique_lock moving(values_mutex_, std::defer_lock);
    if (!table_->has_capacity_for(*rows)) {
      moving.lock();
      grow_towards_estimate();
    }
    std::byte* place = append_or_spoil(*rows);
    if (moving) moving.unlock();
    const Range range{table_->count() - rows->count(), table_->count()};
    const std::span<std::byte> page = is_ours ? std::span<std::byte>() : claim_fresh_page();
    const std::shared_lock copying(values_mutex_);
    lock.unlock();
    touch_pages(page);
    std::ranges::copy(rows->values(), place);
    return range;
  }

  void widen(Call& call, const Gap& gap) {
    const std::scoped_lock lock(mutex_, values_mutex_);
    // Fed rows have the whole width already.
    if (has_fed_rows_) return spoil();
    if (table_) gap.insert_into(call, *table_);
  }

  // Once it is closed. Null if it has no rows.
  TablePointer take() {
    require(!is_spoiled());
    return std::move(table_);
  }

  std::optional<PatternStream> stream;

 private:
  void take_in(Call& call, std::span<Lane* const> lanes,
               std::span<const Buffer<Code>> numbers) override {
    if (numbers.empty() || !table_) return;
    require(table_->cardinalities.size() == feed_.nominals &&
            (!feed_.lists_ids || table_->id_images.empty()) &&
            (!feed_.lists_labels || !table_->outcomes.empty()));
    for (const Lane* lane : lanes) {
      const Buffer<Range>& ranges = static_cast<const LaneRows&>(*lane->rows).ranges;
      call.parallel_for(ranges.size(), [&](size_t index, unsigned) {
        for (size_t row = ranges[index].begin; row < ranges[index].end; ++row) {
          number_row(row, lane->numbers);
        }
      });
    }
  }

  void number_row(size_t row, std::span<const FedNumbers> numbers) {
    auto column = numbers.begin();
    if (feed_.lists_ids) table_->ids[row] = (*column++)[table_->ids[row]];
    if (feed_.lists_labels) {
      double& label = table_->outcomes[row];
      require(label >= 0 && label < kNoCode);
      label = (*column++)[static_cast<size_t>(label)];
    }
    for (Code& code : std::span(table_->codes).subspan(row * feed_.nominals, feed_.nominals)) {
      code = (*column++)[code];
    }
  }

  // All workers wait while the table moves, so it takes long steps. But the estimate may be far too
  // high, so nothing is evicted for it.
  void grow_towards_estimate() {
    const size_t used = table_->values().size();
    const size_t step = std::min(std::max(2 * used, 32 * kMiB), budget->unused() / 4);
    const size_t expected =
        std::min(feed_.expected_rows, match::kMaxRows) * table_->rows().value_bytes();
    const size_t bytes =
        std::min({used + step, expected, stream ? stream->kept_bytes() : allowance()});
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

  // Half a slice must not meet the next one.
  std::byte* append_or_spoil(const FeatureTable& rows) {
    try {
      return table_->append_but_values(rows);
    } catch (...) {
      spoil();
      throw;
    }
  }

  std::mutex mutex_;
  std::shared_mutex values_mutex_;
  TablePointer table_;
  OpenExampleFeed feed_;
  size_t touched_bytes_ = 0;
  bool has_fed_rows_ = false;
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

void AppendExamples::run(Task& task) {
  const std::shared_ptr<ExampleDraft> draft = task.draft<ExampleDraft>();
  if (draft->keeps(rows)) {
    draft->append(rows, true);
  } else {
    draft->stream->search_for_leader(task, *rows);
  }
}

void WidenExamples::run(Task& task) const { task.draft<ExampleDraft>()->widen(task.call(), gap); }

uint64_t OpenExampleFeed::run(Task& task) const {
  const size_t columns = (lists_ids ? 1 : 0) + (lists_labels ? 1 : 0) + size_t{nominals};
  return Feed::open<ExampleDraft>(task, columns,
                                  task.draft<ExampleDraft>()->expect(task.call(), *this));
}

bool FeedExamples::run(Session& session) {
  return Feed::add<ExampleDraft>(session, head, [&](ExampleDraft& draft, auto& own) {
    if (!draft.keeps(rows)) return draft.stream->search_for_worker(session.runner(), *rows);
    own.ranges.push_back(draft.append(rows, false));
    return rows->used_bytes();
  });
}

void StreamExamples::run(Task& task) {
  task.draft<ExampleDraft>()->begin_stream(std::move(query), kept_bytes);
}

StreamedMatches TakeMatches::run(Task& task) const {
  const std::shared_ptr<ExampleDraft> draft = task.held_draft<ExampleDraft>();
  require(draft->stream.has_value());
  return draft->stream->take(task);
}

Built BuildExamples::run(Task& task) {
  Call& call = task.call();
  const TablePointer shape = last_rows;
  require(last_rows && last_rows->is_consistent());
  task.draft<ExampleDraft>()->append(last_rows, true);
  TablePointer table = task.take_draft<ExampleDraft>()->take();
  if (!table || table->count() == 0) table = shape;
  table->number_types = shape->number_types;
  table->cardinalities = shape->cardinalities;
  require(table->is_consistent() && nominal_codes.size() == table->cardinalities.size());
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
