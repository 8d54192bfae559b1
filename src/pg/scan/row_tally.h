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
class RowTally {
 public:
  void add_rows(uint64_t count) { rows_ += count; }
  // `reason` completes "rows with ...", as in "a NULL id".
  void skip(std::string_view reason, uint64_t count);
  // Keeps one of each.
  void remark(Remark remark);
  void add(const RowTally& other);

  uint64_t rows() const { return rows_; }
  uint64_t skipped() const;
  std::string describe_skipped() const;
  const std::vector<Remark>& remarks() const { return remarks_; }

  template <class Archive>
  void save(Archive& archive) const {
    archive.put(rows_, skipped_, remarks_);
  }
  template <class Archive>
  void load(Archive& archive) {
    archive.get(rows_, skipped_, remarks_);
  }

 private:
  uint64_t rows_ = 0;
  std::vector<std::pair<std::string, uint64_t>> skipped_;
  std::vector<Remark> remarks_;
};

}  // namespace pgp::pg
