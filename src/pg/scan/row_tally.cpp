#include "pg/scan/row_tally.h"

#include <algorithm>

#include "core/base/text.h"

namespace pgp::pg {

void RowTally::skip(std::string_view reason, uint64_t count) {
  if (count == 0) return;
  // Sorted, so that the notice does not depend on the order of the rows.
  auto found = std::find_if(by_reason.begin(), by_reason.end(),
                            [&](const auto& entry) { return entry.first >= reason; });
  if (found == by_reason.end() || found->first != reason)
    found = by_reason.emplace(found, reason, 0);
  found->second += count;
}

void RowTally::remark(Remark remark) {
  if (std::ranges::count(remarks, remark) == 0) remarks.push_back(std::move(remark));
}

void RowTally::add(const RowTally& other) {
  for (const Remark& each : other.remarks) remark(each);
  rows += other.rows;
  for (const auto& [reason, count] : other.by_reason) skip(reason, count);
}

uint64_t RowTally::skipped() const {
  uint64_t total = 0;
  for (const auto& entry : by_reason) total += entry.second;
  return total;
}

std::string RowTally::describe_skipped() const {
  std::string text = concat("left out ", skipped(), skipped() == 1 ? " row" : " rows");
  if (by_reason.size() == 1) return concat(text, " with ", by_reason[0].first);
  const char* separator = ": ";
  for (const auto& [reason, count] : by_reason) {
    text += concat(std::exchange(separator, ", "), count, " with ", reason);
  }
  return text;
}

}  // namespace pgp::pg
