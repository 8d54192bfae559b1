// Where a scan gets its candidates: from the resident copy, or else from the pages themselves.
#pragma once

#include "pg/index/ordering.h"
#include "pg/index/scan_hints.h"

namespace pgp::pg {

class CandidateSource : Immovable {
 public:
  // `hints` may be null.
  CandidateSource(RowReader& reader, Ordering& ordering, index::Filter filter, ScanHints* hints);
  ~CandidateSource();

  // The next batch, which is much larger than the last and repeats no row. All of `last` must have
  // been used. The batch is empty if the search has given up.
  index::Candidates next(const index::Candidates& last);

  void count_use() { ++used_; }

 private:
  index::Candidates find_batch(BackendCall& call);
  std::optional<index::Candidates> ask_copy(BackendCall& call, const VersionedMeta& meta);
  index::Candidates walk_pages(BackendCall& call, const VersionedMeta& meta);
  index::Candidates without_given(Call& call, index::Candidates candidates);

  RowReader& reader_;
  Ordering& ordering_;
  index::Filter filter_;
  ScanHints* hints_;
  Oid index_;
  size_t wanted_;
  size_t used_ = 0;
  Buffer<uint64_t> given_;  // tuples
};

}  // namespace pgp::pg
