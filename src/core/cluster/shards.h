// A coordinator's side of the protocol.
#pragma once

#include <vector>

#include "core/cluster/protocol.h"
#include "core/cluster/transport.h"

namespace pgp::cluster {

class Shards {
 public:
  // Surveys them. Throws 0A000 if one sequence lies on several.
  Shards(Call& call, Transport& transport, Items styles = {});

  Call& call() const { return call_; }
  size_t size() const { return populations_.size(); }
  // Of the union.
  const Survey& survey() const { return survey_; }

  // The count up to which each shard may keep quiet about a pattern. They sum to less than
  // `least_count`, so some shard speaks of each frequent one.
  std::vector<uint64_t> slacks(uint64_t least_count) const;

  // A request of this kind for each shard, to be completed.
  std::vector<Writer> requests(Request kind) const;
  // The same with `search`, in which each shard's min_count lies just above its slack.
  std::vector<Writer> requests_above_slacks(Request kind, Search search) const;
  // The replies are valid until the next request.
  std::vector<Reader> ask(std::span<const Writer> requests, uint64_t max_results = INT32_MAX);

  // Adds the shards' tallies to those of the patterns. A shard counts a pattern if
  // is_wanted(shard, position in `patterns`).
  void count(const Items& items, PatternList& patterns,
             FunctionRef<bool(size_t shard, size_t pattern)> is_wanted);
  void count(const Items& items, PatternList& patterns);

 private:
  Call& call_;
  Transport& transport_;
  Items styles_;
  std::vector<Reply> replies_;
  Survey survey_;
  std::vector<uint64_t> populations_;
};

}  // namespace pgp::cluster
