// Where a scan gets its candidates: from the resident copy, or else from the pages themselves.
#pragma once

#include "pg/index/ordering.h"
#include "pg/index/scan_hints.h"

namespace pgp::pg {

// A guess at the share of the index's rows that pass the filter and lie in the control's range,
// from a sample that costs far less than a pass.
double share_in_range(RowReader& reader, Ordering& ordering, const ScanControl& control,
                      const index::Filter& filter = {});

class CandidateSource : Immovable {
 public:
  // `hints` may be null.
  CandidateSource(RowReader& reader, Ordering& ordering, index::Filter filter,
                  const ScanControl& control, Allowance& allowance, ScanHints* hints);
  ~CandidateSource();

  // The next batch, which is much larger than the last and repeats no row. All of `last` must have
  // been used. The batch is empty if the search has given up.
  index::Candidates next(const index::Candidates& last);

  void count_use() { ++used_; }

 private:
  index::Candidates find_batch(BackendCall& call);
  bool is_worth_a_pass(const VersionedMeta& meta);
  index::UnrankedKinds wanted_at_once() const;
  index::Candidates give_up();
  std::optional<index::Candidates> ask_copy(BackendCall& call, const VersionedMeta& meta);
  index::Candidates walk_pages(BackendCall& call, const VersionedMeta& meta);
  index::Candidates without_given(Call& call, index::Candidates candidates);

  RowReader& reader_;
  Ordering& ordering_;
  index::Filter filter_;
  const ScanControl& control_;
  Allowance& allowance_;
  ScanHints* hints_;
  Oid index_;
  double row_bytes_;
  bool is_first_ = true;
  size_t wanted_;
  size_t used_ = 0;
  Buffer<uint64_t> given_;  // tuples
};

}  // namespace pgp::pg
