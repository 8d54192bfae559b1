// The host's half of a pass on the GPU: download the shortlists, rank them, and check the proof.
#pragma once

#include "core/match/processor.h"
#include "cuda/match/candidates.h"

namespace pgp::gpu::matching {

class ShortlistPass : public match::Pass {
 public:
  // `shortlists` is what Candidates::collect() has just returned.
  ShortlistPass(Call& call, Buffer<match::RowNumber> queries, DeviceBuffer<uint32_t> shortlists);

  Buffer<match::RowNumber> finish(match::Ranking& ranking) override;

 private:
  Buffer<uint32_t> download(size_t expected_rows);

  Call& call_;
  Buffer<match::RowNumber> queries_;
  DeviceBuffer<uint32_t> shortlists_;
  Event collected_;
};

}  // namespace pgp::gpu::matching
