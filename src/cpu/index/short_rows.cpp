#include "cpu/index/short_rows.h"

#include <cstring>

#include "core/exec/fresh_memory.h"
#include "core/exec/resources.h"

namespace pgp::cpu::index {
namespace {

constexpr size_t kRows = PanelLayout::kRows;
// In a smaller copy, the rows that a search wants are too large a share for the first pass to
// single out.
constexpr size_t kFewestPanels = 1024;
// Making the short rows takes about as long as this many searches.
constexpr size_t kSearchesToPay = 128;

// The searches of a copy on the CPU since short rows were last made for it.
struct SearchCount : Derived {
  std::atomic<size_t> searches = 0;
};

size_t columns_of(const IndexCopy& copy) {
  return size_t{copy.layout().quads} * PanelLayout::kQuad;
}

// Allows for growth. A copy that grows further gets new axes too.
size_t capacity_for(const IndexCopy& copy) { return copy.panels() + copy.panels() / 8; }

void copy_bytes(const IndexCopy& copy, Slot slot, int8_t* bytes) {
  const int32_t* words = copy.layout().words(copy.panel(slot / kRows)) + slot % kRows;
  const size_t quads = copy.layout().quads;
  for (size_t quad = 0; quad < quads; ++quad) {
    std::memcpy(bytes + quad * sizeof(*words), words + quad * kRows, sizeof(*words));
  }
}

// A slot without numbers has the scale 0.
void expand(const int8_t* bytes, size_t columns, float scale, float* values) {
  for (size_t i = 0; i < columns; ++i) values[i] = static_cast<float>(bytes[i]) * scale;
}

std::optional<prune::Axes> fit_axes(Call& call, const IndexCopy& copy, size_t padded_columns) {
  const pgp::match::Shuffle order(copy.panels() * kRows);
  return prune::Axes::fit(call, padded_columns, [&](size_t i, float* values) {
    const Slot slot = order[i];
    Buffer<int8_t> bytes(columns_of(copy));
    copy_bytes(copy, slot, bytes.data());
    const float scale = PanelLayout::scales(copy.panel(slot / kRows))[slot % kRows];
    expand(bytes.data(), bytes.size(), scale, values);
  });
}

}  // namespace

std::shared_ptr<const ShortRows> ShortRows::of(Call& call, const IndexCopy& copy, size_t queries) {
  const size_t columns = prune::Encoding{columns_of(copy)}.padded_columns();
  if (copy.panels() < kFewestPanels || !prune::Axes::suit(columns)) return nullptr;
  const auto count = copy.derived().find_or_make<SearchCount>(
      call, {}, [] { return std::make_shared<SearchCount>(); });
  count->searches += queries;

  const auto make = [&]() -> std::shared_ptr<ShortRows> {
    const size_t row_bytes =
        columns + prune::Axes::most_short_columns(columns) + 2 * sizeof(RowTerms);
    const size_t bytes =
        capacity_for(copy) * kRows * row_bytes + prune::Axes::bytes_to_fit(columns);
    // Like the copy they are charged to no call, but they are not worth evicting anything for.
    const std::shared_ptr<MemoryBudget>& shared = call.resources().host_memory;
    if (count->searches < kSearchesToPay || bytes > shared->unused() / 2) return nullptr;
    count->searches = 0;
    const auto budget = std::make_shared<MemoryBudget>(shared);
    const BudgetScope charged(budget);
    return std::make_shared<ShortRows>(call, copy, fit_axes(call, copy, columns));
  };
  const auto rows = copy.derived().find_or_make<ShortRows>(
      call, {}, make, [&](const ShortRows& kept) { return kept.suits(copy); });
  if (!rows) return nullptr;
  rows->catch_up(call, copy);
  return rows->axes_ ? rows : nullptr;
}

ShortRows::ShortRows(Call& call, const IndexCopy& copy, std::optional<prune::Axes> axes)
    : axes_(std::move(axes)),
      encoding_{columns_of(copy), axes_ ? &*axes_ : nullptr},
      capacity_(capacity_for(copy)),
      record_bytes_(sizeof(RowTerms) + columns_of(copy)) {
  if (!axes_) return;
  panels_.resize(capacity_ * encoding_.layout().bytes());
  records_.resize(capacity_ * kRows * record_bytes_);
  touch_on_threads(call, std::span(panels_).first(copy.panels() * encoding_.layout().bytes()));
  touch_on_threads(call, std::span(records_).first(copy.panels() * kRows * record_bytes_));
}

// After so many changes the rows may have drifted away from the axes.
bool ShortRows::suits(const IndexCopy& copy) const {
  return copy.panels() <= capacity_ && filled_ <= 4 * capacity_;
}

// No pass is using rows that are behind: each catches up first, and ends before the copy can change
// again.
void ShortRows::catch_up(Call& call, const IndexCopy& copy) {
  const auto lock = wait_for<std::unique_lock<std::timed_mutex>>(call, mutex_);
  if (generation_ == copy.generation()) return;
  Buffer<uint32_t> changed;
  copy.for_each_change(generation_, [&](size_t number) { changed.push_back(number); });
  if (axes_) {
    call.parallel_ranges(changed.size(), 16, [&](size_t begin, size_t end, unsigned) {
      Buffer<float> vectors(kRows * encoding_.padded_columns(), 0);
      for (size_t i = begin; i < end; ++i) {
        call.check();
        fill(copy, changed[i], vectors);
      }
    });
  }
  filled_ += changed.size();
  generation_ = copy.generation();
}

void ShortRows::fill(const IndexCopy& copy, size_t number, Buffer<float>& vectors) {
  for (size_t row = 0; row < kRows; ++row) {
    const Slot slot = number * kRows + row;
    const RowTerms terms = PanelLayout::terms_of(copy.panel(number), row);
    std::byte* own = &records_[slot * record_bytes_];
    auto* bytes = reinterpret_cast<int8_t*>(own + sizeof(terms));
    std::memcpy(own, &terms, sizeof(terms));
    copy_bytes(copy, slot, bytes);
    expand(bytes, encoding_.columns, terms.scale, &vectors[row * encoding_.padded_columns()]);
  }
  encoding_.fill_panel(vectors.data(), PanelLayout::errors(copy.panel(number)),
                       &panels_[number * encoding_.layout().bytes()]);
}

}  // namespace pgp::cpu::index
