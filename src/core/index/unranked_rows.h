// The rows of an index whose distance is no number: NULL, or NaN as for a zero vector under cosine.
//
// A pass ranks these rows last. But DESC puts them first, and NaN passes every threshold of
// similarity, so a copy also lists them by page.
#pragma once

#include <map>
#include <mutex>

#include "core/index/search.h"

namespace pgp::index {

struct UnrankedKinds {
  bool nans = false;
  bool nulls = false;
};

// Any thread may use the lists.
class UnrankedRows {
 public:
  // The lists' memory is charged to `budget`.
  UnrankedRows(const CopyShape& shape, std::shared_ptr<MemoryBudget> budget)
      : shape_(shape), budget_(std::move(budget)) {}

  void replace(const PageRows& changed);
  void drop_pages_from(uint32_t first);

  // The rows of those kinds that pass the filter, each with no bound. Nothing if they are so many
  // that reading the table is the quicker way, or if the metric's NaNs are not listed.
  std::optional<Buffer<Candidate>> find(UnrankedKinds kinds, const Filter& filter) const;

 private:
  // Each row of a page is its handle and then its keys.
  using ByPage = std::map<uint32_t, Buffer<Key>>;

  bool lists_nans() const;
  bool gives_nan(const std::byte* numbers) const;

  CopyShape shape_;
  std::shared_ptr<MemoryBudget> budget_;
  mutable std::mutex mutex_;
  ByPage nans_;
  ByPage nulls_;
};

}  // namespace pgp::index
