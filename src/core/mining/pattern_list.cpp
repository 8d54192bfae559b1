#include "core/mining/pattern_list.h"

#include <algorithm>

#include "core/sort.h"

namespace pgp {

bool ranks_before(const Pattern& a, const Pattern& b) {
  if (a.count != b.count) return a.count > b.count;
  if (a.codes.size() != b.codes.size()) return a.codes.size() < b.codes.size();
  return std::lexicographical_compare(a.codes.begin(), a.codes.end(), b.codes.begin(),
                                      b.codes.end());
}

void PatternList::append(const PatternList& other) {
  for (size_t i = 0; i < other.size(); ++i) add(other[i]);
}

void PatternList::sort(Call& call) {
  parallel_sort(call, std::span(entries_), [this](const Entry& a, const Entry& b) {
    return ranks_before(pattern_of(a), pattern_of(b));
  });
}

void PatternList::truncate(size_t count) {
  if (count >= size()) return;
  PatternList kept;
  for (size_t i = 0; i < count; ++i) kept.add((*this)[i]);
  *this = std::move(kept);
}

}  // namespace pgp
