// The host's half of a pass on the GPU: download the shortlists, rank them, and check the proof.
#pragma once

#include "core/match/processor.h"
#include "cuda/match/candidates.h"

namespace pgp::gpu::match {

class ShortlistPass : public Pass {
 public:
  // `shortlists` is what Candidates::collect() has just returned.
  ShortlistPass(Call& call, Buffer<RowNumber> queries, DeviceBuffer<uint32_t> shortlists);

  Buffer<RowNumber> finish(Ranking& ranking) override;

 private:
  Buffer<uint32_t> download(size_t expected_rows);

  Call& call_;
  Buffer<RowNumber> queries_;
  DeviceBuffer<uint32_t> shortlists_;
  Event collected_;
};

}  // namespace pgp::gpu::match
