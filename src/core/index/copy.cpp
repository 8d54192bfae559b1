#include "core/index/copy.h"

namespace pgp::index {
namespace {

constexpr uint32_t kRows = PanelLayout::kRows;

template <class T>
T* writable(const T* part) {
  return const_cast<T*>(part);
}

}  // namespace

bool PageRows::suits(const CopyShape& shape) const {
  size_t rows = 0;
  for (const Page& page : pages) rows += page.rows;
  const auto is_unordered = [](const Page& left, const Page& right) {
    return left.number >= right.number;
  };
  return std::ranges::adjacent_find(pages, is_unordered) == pages.end() && handles.size() == rows &&
         kinds.size() == rows && keys.size() == rows * shape.keys &&
         numbers.size() == std::ranges::count(kinds, Kind::kNumbers) * shape.row_bytes();
}

void PageRows::clear() {
  pages.clear();
  handles.clear();
  kinds.clear();
  keys.clear();
  numbers.clear();
}

IndexCopy::IndexCopy(ScalarQuantizer quantizer, size_t expected_rows,
                     std::shared_ptr<MemoryBudget> budget)
    : quantizer_(std::move(quantizer)),
      layout_(quantizer_.shape().layout()),
      budget_(std::move(budget)) {
  const BudgetScope charged(budget_);
  const size_t expected_panels = ceil_div(expected_rows + expected_rows / 64, kRows);
  panels_.reserve(expected_panels * layout_.bytes());
  addresses_.reserve(expected_panels * kRows);
  count_bytes();
}

size_t IndexCopy::bytes_for(const CopyShape& shape, size_t rows) {
  return ceil_div(rows, kRows) * (shape.layout().bytes() + kRows * sizeof(RowAddress));
}

void IndexCopy::count_bytes() {
  bytes_ = panels_.bytes() + addresses_.bytes() + pages_.bytes() + generations_.bytes();
}

std::shared_lock<std::shared_timed_mutex> IndexCopy::read(Call& call) const {
  return wait_for<std::shared_lock<std::shared_timed_mutex>>(call, mutex_);
}

std::unique_lock<std::shared_timed_mutex> IndexCopy::write(Call& call) {
  auto lock = wait_for<std::unique_lock<std::shared_timed_mutex>>(call, mutex_);
  ++generation_;
  return lock;
}

void IndexCopy::set_terms(Slot slot, const RowTerms& terms) {
  PanelLayout::set_terms(writable(panel(slot / kRows)), slot % kRows, terms);
}

void IndexCopy::note_change(Slot slot) {
  generations_[slot / kRows] = run_generations_[slot / kRows / kPanelsInRun] = generation_;
}

void IndexCopy::for_each_change(uint64_t since, FunctionRef<void(size_t)> visit) const {
  for (size_t first = 0; first < panels(); first += kPanelsInRun) {
    if (run_generations_[first / kPanelsInRun] <= since) continue;
    for (size_t number = first; number < std::min(panels(), first + kPanelsInRun); ++number) {
      if (generations_[number] > since) visit(number);
    }
  }
}

// The slots that are freed last are taken first, so a page that changes keeps its panels.
void IndexCopy::empty_page(uint32_t page) {
  for (Slot slot = std::exchange(pages_[page], {}).first; slot != kNoSlot; --rows_) {
    set_terms(slot, kFreeSlot);
    note_change(slot);
    slot = std::exchange(addresses_[slot].next, std::exchange(first_free_, slot));
  }
}

void IndexCopy::allocate(size_t rows) {
  const size_t before = panels();
  const size_t after = ceil_div(rows_ + rows, kRows);
  if (after <= before) return;
  if (rows_ + rows > match::kMaxRows) throw std::bad_alloc();
  // Whatever may throw comes first.
  const auto reserve = []<class T>(Buffer<T>& values, size_t count) {
    const size_t size = values.size();
    values.extend(count - size);
    values.resize(size);
  };
  reserve(panels_, after * layout_.bytes());
  reserve(addresses_, after * kRows);
  reserve(generations_, after);
  while (run_generations_.size() * kPanelsInRun < after) run_generations_.push_back(0);
  panels_.resize(after * layout_.bytes());
  addresses_.resize(after * kRows);
  generations_.resize(after);
  std::fill(writable(panel(before)), panels_.end(), std::byte{0});
  for (Slot slot = after * kRows; slot-- > before * kRows;) {
    set_terms(slot, kFreeSlot);
    note_change(slot);
    addresses_[slot].next = std::exchange(first_free_, slot);
  }
}

void IndexCopy::replace(Call& call, const PageRows& changed) {
  if (changed.pages.empty()) return;
  struct Row {
    Slot slot;
    const std::byte* numbers;
  };
  const CopyShape& shape = quantizer_.shape();
  Buffer<Row> rows(changed.handles.size());
  Vector<Buffer<double>> scratch(call.threads());

  const auto lock = write(call);
  {
    const BudgetScope charged(budget_);
    const size_t known = pages_.size();
    if (const size_t needed = size_t{changed.pages.back().number} + 1; needed > known) {
      std::fill_n(pages_.extend(needed - known), needed - known, PageState{});
    }
    allocate(rows.size());
    count_bytes();
  }
  for (size_t i = changed.pages.size(); i-- > 0;) empty_page(changed.pages[i].number);

  // Until a row is encoded it has no bound, so a cancel leaves the copy right.
  size_t row = 0;
  const std::byte* numbers = changed.numbers.data();
  for (const PageRows::Page& page : changed.pages) {
    Slot& first = pages_[page.number].first;
    for (const size_t end = row + page.rows; row < end; ++row, ++rows_) {
      const Slot slot = std::exchange(first_free_, addresses_[first_free_].next);
      addresses_[slot] = {changed.handles[row], page.number, std::exchange(first, slot)};
      for (uint32_t column = 0; column < shape.keys; ++column) {
        writable(PanelLayout::keys_of(panel(slot / kRows), column))[slot % kRows] =
            changed.keys[row * shape.keys + column];
      }
      const PageRows::Kind kind = changed.kinds[row];
      set_terms(slot, kind == PageRows::Kind::kIncomplete ? kLastRow : kFirstRow);
      note_change(slot);
      const bool has_numbers = kind == PageRows::Kind::kNumbers;
      rows[row] = {slot,
                   has_numbers ? std::exchange(numbers, numbers + shape.row_bytes()) : nullptr};
    }
  }
  const size_t grain = round_up(ceil_div(8192, shape.width), shape.width > 1024 ? 1 : kRows);
  call.parallel_ranges(rows.size(), grain, [&](size_t begin, size_t end, unsigned thread) {
    for (const Row& each : std::span(&rows[begin], end - begin)) {
      if (each.numbers == nullptr) continue;
      int32_t* words = writable(layout_.words(panel(each.slot / kRows))) + each.slot % kRows;
      set_terms(each.slot, quantizer_.encode(each.numbers, words, scratch[thread]));
    }
  });
  for (const PageRows::Page& page : changed.pages) pages_[page.number].version = page.version;
}

void IndexCopy::drop_pages_from(Call& call, uint32_t first) {
  if (const auto lock = read(call); first >= pages_.size()) return;
  const auto lock = write(call);
  for (; pages_.size() > first; pages_.pop_back()) {
    call.check();
    empty_page(pages_.size() - 1);
  }
}

}  // namespace pgp::index
