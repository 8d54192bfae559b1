#include "pg/scan/row_tally.h"

#include <algorithm>

#include "core/base/text.h"

namespace pgp::pg {

void RowTally::skip(std::string_view reason, uint64_t count) {
  if (count == 0) return;
  // Sorted, so that the notice does not depend on the order of the rows.
  auto found = std::find_if(skipped_.begin(), skipped_.end(),
                            [&](const auto& entry) { return entry.first >= reason; });
  if (found == skipped_.end() || found->first != reason) found = skipped_.emplace(found, reason, 0);
  found->second += count;
}

void RowTally::remark(Remark remark) {
  if (std::ranges::count(remarks_, remark) == 0) remarks_.push_back(std::move(remark));
}

void RowTally::add(const RowTally& other) {
  for (const Remark& each : other.remarks_) remark(each);
  rows_ += other.rows_;
  for (const auto& [reason, count] : other.skipped_) skip(reason, count);
}

uint64_t RowTally::skipped() const {
  uint64_t total = 0;
  for (const auto& entry : skipped_) total += entry.second;
  return total;
}

std::string RowTally::describe_skipped() const {
  std::string text = concat("left out ", skipped(), skipped() == 1 ? " row" : " rows");
  if (skipped_.size() == 1) return concat(text, " with ", skipped_[0].first);
  const char* separator = ": ";
  for (const auto& [reason, count] : skipped_) {
    text += concat(std::exchange(separator, ", "), count, " with ", reason);
  }
  return text;
}

}  // namespace pgp::pg
