#include "core/shards/shards.h"

#include <algorithm>
#include <numeric>

#include "core/base/error.h"

namespace pgp::shards {

Shards::Shards(Call& call, Transport& transport, Items styles)
    : call_(call),
      transport_(transport),
      styles_(std::move(styles)),
      surveys_(transport.shard_count()) {
  call.begin_phase("reading on the shards");
  std::vector<Writer> surveys = requests(Request::kSurvey);
  for (Writer& request : surveys) request.number(size() > 1 ? hashes_per_reply() : 0);
  surveyed_hashes_ = ask(surveys);
  size_t holders = 0;
  for (size_t shard = 0; shard < size(); ++shard) {
    const Survey& own = surveys_[shard] = read_survey(surveyed_hashes_[shard]);
    survey_.population += own.population;
    survey_.skipped_rows += own.skipped_rows;
    survey_.shape = {own.shape.ordered, own.shape.repeats,
                     own.shape.parts_bound_the_count && survey_.shape.parts_bound_the_count};
    if (own.is_unnamed_sequence && own.population > 0 && ++holders > 1) {
      throw Error(ErrorCode::kNotSupported,
                  "one sequence on several shards is not supported on a cluster",
                  "Select (sequence, time, event), and keep each sequence on one shard.");
    }
  }
}

// A hash takes up to 13 bytes, which the transport holds four times over.
uint64_t Shards::hashes_per_reply() const {
  const size_t fitting = call_.memory(Location::kHost)->limit() / 128 / size();
  return std::clamp<size_t>(fitting, 1, kLongestMessage / 16);
}

// Slacks follow the shards' sizes, except that the tiniest shards report nothing.
std::vector<uint64_t> Shards::slacks(uint64_t least_count) const {
  std::vector<size_t> by_size(size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, {}, [&](size_t shard) { return surveys_[shard].population; });
  const uint64_t all = least_count - 1;
  uint64_t tiny = 0;
  std::vector<uint64_t> slacks(size());
  for (const size_t shard : by_size) {
    const uint64_t population = surveys_[shard].population;
    if (tiny + population <= all / 10) {
      slacks[shard] = population;
      tiny += population;
    } else {
      slacks[shard] = __uint128_t{all - tiny} * population / (survey_.population - tiny);
    }
  }
  return slacks;
}

std::vector<Writer> Shards::requests(Request kind) const {
  std::vector<Writer> requests;
  for (size_t shard = 0; shard < size(); ++shard) {
    Writer& request = requests.emplace_back(call_);
    request.items(styles_);
    request.text(surveys_[shard].state);
    request.number(static_cast<uint64_t>(kind));
  }
  return requests;
}

std::vector<Writer> Shards::requests_above_slacks(Request kind, LocalQuery query) const {
  const std::vector<uint64_t> slack_of = slacks(query.min_count);
  std::vector<Writer> queries = requests(kind);
  for (size_t shard = 0; shard < size(); ++shard) {
    query.min_count = slack_of[shard] + 1;
    write(queries[shard], query);
  }
  return queries;
}

std::vector<Reader> Shards::ask(std::span<const Writer> requests, uint64_t max_results) {
  replies_.clear();
  replies_ = transport_.exchange({}, requests, std::min<uint64_t>(max_results, INT32_MAX));
  std::vector<Reader> readers;
  readers.reserve(replies_.size());
  for (const Reply& reply : replies_) readers.emplace_back(call_, reply.view());
  return readers;
}

void Shards::count(const Items& items, PatternList& patterns,
                   FunctionRef<bool(size_t shard, size_t pattern)> is_wanted) {
  if (patterns.empty()) return;
  std::vector<Writer> lists = requests(Request::kCount);
  for (size_t shard = 0; shard < size(); ++shard) {
    lists[shard].items(items);
    for (size_t i = 0; i < patterns.size(); ++i) {
      if (i % 1024 == 0) call_.check();
      if (is_wanted(shard, i)) lists[shard].pattern(patterns[i].codes);
    }
  }
  std::vector<Reader> replies = ask(lists);
  for (size_t i = 0; i < patterns.size(); ++i) {
    call_.check();
    Pattern total = patterns[i];
    for (size_t shard = 0; shard < size(); ++shard) {
      if (!is_wanted(shard, i)) continue;
      total.count += replies[shard].number();
      total.sequences += replies[shard].number();
    }
    patterns.set_tally(i, total.count, total.sequences);
  }
}

void Shards::count(const Items& items, PatternList& patterns) {
  count(items, patterns, [](size_t, size_t) { return true; });
}

}  // namespace pgp::shards
