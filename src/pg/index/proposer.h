// Where a scan gets its proposals: from the resident copy, or else from the pages themselves.
#pragma once

#include "pg/index/guide.h"
#include "pg/index/ordering.h"

namespace pgp::pg {

class Proposer : Immovable {
 public:
  // `guide` may be null.
  Proposer(RowReader& reader, Ordering& ordering, index::Filter filter, Guide* guide);
  ~Proposer();

  // Many more rows each time, without those that it has given before. All of `last` must have been
  // used. If the guide gives up, there are none.
  index::Candidates next(const index::Candidates& last);

  void count_use() { ++used_; }

 private:
  index::Candidates propose(BackendCall& call);
  std::optional<index::Candidates> ask_copy(BackendCall& call, const StampedMeta& meta);
  index::Candidates walk_pages(BackendCall& call, const StampedMeta& meta);
  index::Candidates without_given(Call& call, index::Candidates proposals);

  RowReader& reader_;
  Ordering& ordering_;
  index::Filter filter_;
  Guide* guide_;
  Oid index_;
  size_t wanted_;
  size_t used_ = 0;
  Buffer<uint64_t> given_;  // tuples
};

}  // namespace pgp::pg
