#include "core/index/unranked_rows.h"

namespace pgp::index {

// Of pgvector's metrics, only cosine ranks a row last. Any other row that can give NaN has no
// bound.
bool UnrankedRows::lists_nans() const {
  return shape_.metric == match::Metric::kCosine && !shape_.is_double;
}

bool UnrankedRows::gives_nan(const std::byte* numbers) const {
  if (!lists_nans()) return false;
  const std::span values(reinterpret_cast<const float*>(numbers), shape_.width);
  return std::ranges::all_of(values, [](float value) { return value == 0; });
}

void UnrankedRows::replace(const PageRows& changed) {
  const BudgetScope charged(budget_);
  const std::lock_guard lock(mutex_);
  size_t row = 0;
  const std::byte* next = changed.numbers.data();
  for (const PageRows::Page& page : changed.pages) {
    nans_.erase(page.number);
    nulls_.erase(page.number);
    for (const size_t end = row + page.rows; row < end; ++row) {
      const bool is_null = changed.kinds[row] == PageRows::Kind::kIncomplete;
      const bool is_nan = changed.kinds[row] == PageRows::Kind::kNumbers &&
                          gives_nan(std::exchange(next, next + shape_.row_bytes()));
      if (!is_null && !is_nan) continue;
      Buffer<Key>& rows = (is_null ? nulls_ : nans_)[page.number];
      rows.push_back(static_cast<Key>(changed.handles[row]));
      rows.append(std::span(changed.keys).subspan(row * shape_.keys, shape_.keys));
    }
  }
}

void UnrankedRows::drop_pages_from(uint32_t first) {
  const std::lock_guard lock(mutex_);
  for (ByPage* pages : {&nans_, &nulls_}) pages->erase(pages->lower_bound(first), pages->end());
}

std::optional<Buffer<Candidate>> UnrankedRows::find(UnrankedKinds kinds,
                                                    const Filter& filter) const {
  constexpr size_t kMostRows = 65536;
  const bool ranks_some_last = !shape_.holds_bits() && match::info_of(shape_.metric).transform !=
                                                           match::Transform::kIdentity;
  if (kinds.nans && ranks_some_last && !lists_nans()) return std::nullopt;
  Buffer<Candidate> found;
  const std::lock_guard lock(mutex_);
  for (const ByPage* pages : {kinds.nans ? &nans_ : nullptr, kinds.nulls ? &nulls_ : nullptr}) {
    if (pages == nullptr) continue;
    for (const auto& [page, rows] : *pages) {
      if (found.size() > kMostRows) return std::nullopt;
      for (const Key* row = rows.begin(); row != rows.end(); row += 1 + shape_.keys) {
        if (filter.passes(row + 1)) found.push_back({-HUGE_VAL, static_cast<uint64_t>(*row), page});
      }
    }
  }
  return found;
}

}  // namespace pgp::index
