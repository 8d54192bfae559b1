// How a coordinator reaches its shards, and its side of the protocol.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/shards/protocol.h"

namespace pgp::shards {

struct Reply {
  Buffer<char> bytes;
  uint64_t skipped_rows = 0;  // of the shard's input

  std::string_view view() const { return {bytes.data(), bytes.size()}; }
};

// Whoever makes a transport decides what the shards do with a request.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual size_t shard_count() const = 0;
  // Has all shards answer at the same time, under this max_results. A shard's request is `common`,
  // followed by its element of `own` unless that is empty.
  virtual std::vector<Reply> exchange(std::string_view common, std::span<const Writer> own,
                                      uint64_t max_results) = 0;
};

// A coordinator's side of the protocol.

class Shards {
 public:
  // Surveys the shards. Throws 0A000 if a sequence without a key lies on several.
  Shards(Call& call, Transport& transport, Items styles = {});

  Call& call() const { return call_; }
  size_t size() const { return surveys_.size(); }
  // The survey of the shards' union.
  const Survey& survey() const { return survey_; }
  const std::vector<Survey>& surveys() const { return surveys_; }

  // How many hashes of keys each shard may send at once.
  uint64_t hashes_per_reply() const;
  // The rest of each reply to the survey. Valid until the next request.
  std::vector<Reader> take_surveyed_hashes() { return std::move(surveyed_hashes_); }

  // A shard's slack is the count up to which it need not report a pattern. The slacks sum to less
  // than `least_count`, so some shard reports each frequent pattern.
  std::vector<uint64_t> slacks(uint64_t least_count) const;

  // A request of this kind for each shard, to be completed.
  std::vector<Writer> requests(Request kind) const;
  // Requests with `query`, in which each shard's min_count lies just above its slack.
  std::vector<Writer> requests_above_slacks(Request kind, LocalQuery query) const;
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
  std::vector<Survey> surveys_;
  std::vector<Reader> surveyed_hashes_;
};

}  // namespace pgp::shards
