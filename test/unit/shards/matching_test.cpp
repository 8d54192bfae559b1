#include "core/shards/matching.h"

#include <endian.h>

#include <bit>
#include <random>
#include <tuple>

#include "support/errors.h"
#include "support/test_call.h"

namespace pgp::shards {
namespace {

// Each shard gives the same rows whatever it is asked.
class FixedShards : public Transport {
 public:
  explicit FixedShards(std::vector<std::string> replies) : replies_(std::move(replies)) {}

  size_t shard_count() const override { return replies_.size(); }
  std::vector<Reply> exchange(std::string_view /*common*/, std::span<const Writer> /*own*/,
                              uint64_t /*max_results*/) override {
    std::vector<Reply> replies(replies_.size());
    for (size_t shard = 0; shard < replies.size(); ++shard) {
      replies[shard].bytes.append(replies_[shard]);
      replies[shard].skipped_rows = 1;
    }
    return replies;
  }

 private:
  std::vector<std::string> replies_;
};

template <class T>
std::string sent(T value) {
  const uint64_t word = htobe64(std::bit_cast<uint64_t>(value));
  return {reinterpret_cast<const char*>(&word), sizeof(word)};
}

TEST(ShardedMatching, GivesTheBestRowsOfTheUnionInOrder) {
  std::mt19937 random(1);
  for (const size_t k : {size_t{1}, size_t{7}, match::kEveryRow}) {
    std::vector<Match> all;
    for (int64_t id = -50; id < 50; ++id) {
      all.push_back({.id = id, .distance = static_cast<double>(random() % 9) - 3});
    }
    std::ranges::stable_sort(all, {}, &Match::distance);
    std::vector<std::string> replies(4);
    for (size_t i = 0; i < all.size(); ++i) {
      all[i].rank = i + 1;
      replies[random() % 3] += sent(all[i].id) + sent(all[i].distance);
    }
    all.resize(std::min(k, all.size()));

    test::TestCall call;
    FixedShards shards(replies);
    std::vector<Match> merged;
    EXPECT_EQ(match_pattern(call, shards, k, [&](const Match& row) { merged.push_back(row); }), 4U);
    EXPECT_EQ(merged, all);
  }
}

TEST(ShardedMatching, RefusesAReplyThatIsCutShort) {
  test::TestCall call;
  FixedShards shards({sent(int64_t{1})});
  EXPECT_EQ(test::error_of([&] { match_pattern(call, shards, 1, [](const Match&) {}); }),
            ErrorCode::kInvalidArgument);
}

}  // namespace
}  // namespace pgp::shards
