// What a call reports of the rows that it has read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pg/base/guard.h"

namespace pgp::pg {

// How many rows were read, how many of them were left out for each reason, and what was odd.
struct RowTally {
  // `reason` completes "rows with ...", as in "a NULL id".
  void skip(std::string_view reason, uint64_t count);
  // Keeps one of each.
  void remark(Remark remark);
  void add(const RowTally& other);

  uint64_t skipped() const;
  std::string describe_skipped() const;

  uint64_t rows = 0;
  std::vector<std::pair<std::string, uint64_t>> by_reason;
  std::vector<Remark> remarks;
};

}  // namespace pgp::pg
