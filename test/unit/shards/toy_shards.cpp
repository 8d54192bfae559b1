#include "toy_shards.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "core/exec/call.h"
#include "support/test_call.h"

namespace pgp::shards {
namespace {

// Every pattern that the word holds.
std::set<std::string> patterns_in(const std::string& word, const Shape& shape) {
  std::set<std::string> patterns;
  for (unsigned chosen = 1; chosen < 1U << word.size(); ++chosen) {
    const unsigned run = chosen >> std::countr_zero(chosen);
    if (!shape.parts_bound_the_count && !std::has_single_bit(run + 1)) continue;
    std::string pattern;
    for (size_t i = 0; i < word.size(); ++i) {
      if ((chosen >> i & 1) != 0) pattern += word[i];
    }
    if (!shape.ordered) std::ranges::sort(pattern);
    patterns.insert(pattern);
  }
  return patterns;
}

std::map<std::string, uint64_t> counts_in(const Words& words, const Shape& shape) {
  std::map<std::string, uint64_t> counts;
  for (const std::string& word : words) {
    for (const std::string& pattern : patterns_in(word, shape)) ++counts[pattern];
  }
  return counts;
}

bool is_wanted(const std::string& pattern, const Shape& shape, const Query& query) {
  const auto holds = [&](const std::string& item) { return pattern.find(item) < pattern.size(); };
  return pattern.size() >= query.selection.min_size && pattern.size() <= query.selection.max_size &&
         (shape.repeats || std::set(pattern.begin(), pattern.end()).size() == pattern.size()) &&
         std::ranges::all_of(query.containing, holds) &&
         pattern.starts_with(query.starts_with.value_or("")) &&
         pattern.ends_with(query.ends_with.value_or(""));
}

class ToyRows : public ShardRows {
 public:
  ToyRows(Call& call, const Words& words, const Shape& shape, const Query& query)
      : call_(call), words_(words), shape_(shape), query_(query) {
    std::set<char> present;
    for (const std::string& word : words) present.insert(word.begin(), word.end());
    letters_.assign(present.begin(), present.end());
  }

  void set_keys(const std::vector<uint64_t>& keys, uint64_t hash_range) {
    keys_ = keys;
    hash_method_ = concat(hash_range);
    for (const uint64_t key : keys) hashes_.push_back(key % hash_range);
  }

  Shape shape() const override { return shape_; }
  Survey survey() override {
    return {.shape = shape_,
            .population = words_.size(),
            .key_count = keys_.size(),
            .hash_method = hash_method_};
  }

  std::span<const uint64_t> key_hashes() override { return hashes_; }
  Items print_keys(std::span<const Code> positions) override {
    Items texts;
    for (const Code position : positions) texts.push_back(concat(keys_.at(position)));
    return texts;
  }
  Buffer<Code> rank_keys(const Items& keys) override { return rank(keys); }

  size_t item_count() const override { return letters_.size(); }

  Items print_neutral(std::span<const Code> codes) override {
    Items items;
    for (const Code code : codes) items.push_back({&letters_.at(code), 1});
    return items;
  }
  Items print_for_caller(std::span<const Code> codes) override { return print_neutral(codes); }
  Items to_neutral(const Items& named) override {
    Items items;
    for (size_t i = 0; i < named.size(); ++i) items.push_back(named[i]);
    return items;
  }

  Buffer<Code> find(const Items& items) override {
    Buffer<Code> codes;
    for (size_t i = 0; i < items.size(); ++i) {
      codes.push_back(std::min<size_t>(letters_.find(items[i]), kNoCode));
    }
    return codes;
  }

  Buffer<Code> rank(const Items& items) override {
    std::set<std::string_view> distinct;
    for (size_t i = 0; i < items.size(); ++i) distinct.insert(items[i]);
    Buffer<Code> ranks;
    for (size_t i = 0; i < items.size(); ++i) {
      ranks.push_back(std::distance(distinct.begin(), distinct.find(items[i])));
    }
    return ranks;
  }

  PatternList mine(const LocalQuery& local) override {
    Query query = local.is_anchored ? query_ : Query();
    query.thresholds = {{}, local.min_count};
    query.selection = local.selection;
    PatternList found;
    for (const auto& [pattern, count] : mine_by_brute_force(words_, shape_, query)) {
      std::vector<Code> codes;
      for (const char letter : pattern) codes.push_back(letters_.find(letter));
      found.add({codes, count, 2 * count});
    }
    check_result_limit(call_, found.size(), "Ask for less");
    return found;
  }

  void count(PatternList& patterns) override {
    std::map<std::string, uint64_t> counts = counts_in(words_, shape_);
    for (size_t i = 0; i < patterns.size(); ++i) {
      std::string pattern;
      for (const Code code : patterns[i].codes) pattern += letters_.at(code);
      patterns.set_tally(i, counts[pattern], 2 * counts[pattern]);
    }
  }

 private:
  Call& call_;
  const Words& words_;
  Shape shape_;
  const Query& query_;
  std::string letters_;
  std::vector<uint64_t> keys_;
  std::vector<uint64_t> hashes_;
  std::string hash_method_;
};

}  // namespace

Counted mine_by_brute_force(const Words& words, const Shape& shape, const Query& query) {
  Counted found;
  for (const auto& [pattern, count] : counts_in(words, shape)) {
    if (count >= query.thresholds.least_count(words.size()) && is_wanted(pattern, shape, query)) {
      found.emplace_back(pattern, count);
    }
  }
  std::ranges::stable_sort(found, [](const auto& a, const auto& b) {
    return std::pair(b.second, a.first.size()) < std::pair(a.second, b.first.size());
  });
  found.resize(std::min<size_t>(found.size(), query.selection.top_k.value_or(SIZE_MAX)));
  return found;
}

std::vector<Reply> ToyShards::exchange(std::string_view common, std::span<const Writer> own,
                                       uint64_t max_results) {
  ++requests;
  std::vector<Reply> replies(shards_.size());
  for (size_t shard = 0; shard < shards_.size(); ++shard) {
    test::TestCall call(test::On::kCpu, {.max_results = max_results});
    ToyRows rows(call, shards_[shard], shape_, query_);
    if (!keys.empty()) rows.set_keys(keys[shard], hash_ranges[shard]);
    replies[shard].bytes.append(answer(call, rows, concat(common, own[shard].view())).view());
  }
  return replies;
}

Counted ToyShards::mine(Call& call) {
  Shards shards(call, *this);
  const Found found = shards::mine(shards, query_);
  Counted counted;
  for (size_t i = 0; i < found.patterns.size(); ++i) {
    const Pattern pattern = found.patterns[i];
    EXPECT_EQ(pattern.sequences, 2 * pattern.count);
    std::string word;
    for (const Code code : pattern.codes) word += found.items[code];
    counted.emplace_back(word, pattern.count);
  }
  return counted;
}

}  // namespace pgp::shards
