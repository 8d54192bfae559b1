#include <algorithm>
#include <numeric>

#include "core/shards/split_keys.h"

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

namespace {

// The first shared hash nearly always belongs to a split key, so few are looked up at a time.
constexpr size_t kHashesPerLookup = 256;

// The hashes that are in more than one of the replies, in ascending order.
Buffer<uint64_t> shared_hashes(std::vector<Reader> replies) {
  struct Head {
    uint64_t hash;
    Reader* rest;
  };
  std::vector<Head> heads;
  for (Reader& reply : replies) {
    if (!reply.done()) heads.push_back({reply.number(), &reply});
  }
  Buffer<uint64_t> shared;
  std::optional<uint64_t> previous;
  while (!heads.empty()) {
    const auto least = std::ranges::min_element(heads, {}, &Head::hash);
    if (previous == least->hash && (shared.empty() || shared.back() != previous)) {
      shared.push_back(least->hash);
    }
    previous = least->hash;
    if (least->rest->done()) {
      heads.erase(least);
    } else {
      least->hash += least->rest->number();
    }
  }
  return shared;
}

// Compares the keys that have these hashes, or all keys if there are no hashes.
std::optional<SplitKey> compare_keys(Shards& shards, std::span<const uint64_t> hashes) {
  std::vector<Writer> requests = shards.requests(Request::kKeys);
  for (Writer& request : requests) write_hashes(request, hashes);
  std::vector<Reader> replies = shards.ask(requests);
  Items keys;
  Buffer<size_t> owners;
  for (size_t shard = 0; shard < replies.size(); ++shard) {
    for (uint64_t left = replies[shard].number(); left > 0; --left) {
      keys.push_back(replies[shard].text());
      owners.push_back(shard);
    }
  }
  if (keys.empty()) return std::nullopt;

  const size_t judge = owners[0];
  requests = shards.requests(Request::kRankKeys);
  for (size_t shard = 0; shard < requests.size(); ++shard) {
    requests[shard].number(shard == judge ? keys.size() : 0);
  }
  for (size_t i = 0; i < keys.size(); ++i) requests[judge].text(keys[i]);
  replies = shards.ask(requests);
  Buffer<size_t> owner_of_rank(keys.size(), SIZE_MAX);
  for (size_t i = 0; i < keys.size(); ++i) {
    size_t& owner = owner_of_rank[replies[judge].number(keys.size() - 1)];
    if (owner < owners[i]) return SplitKey{std::string(keys[i]), owner, owners[i]};
    owner = owners[i];
  }
  return std::nullopt;
}

std::optional<SplitKey> find_among(Shards& shards, std::vector<Reader> hash_lists) {
  const Buffer<uint64_t> shared = shared_hashes(std::move(hash_lists));
  for (size_t first = 0; first < shared.size(); first += kHashesPerLookup) {
    const size_t count = std::min(kHashesPerLookup, shared.size() - first);
    if (auto split = compare_keys(shards, {&shared[first], count})) return split;
  }
  return std::nullopt;
}

}  // namespace

std::optional<SplitKey> find_split_key(Shards& shards) {
  std::vector<const Survey*> keyed;
  uint64_t most_keys = 0;
  for (const Survey& survey : shards.surveys()) {
    if (survey.key_count > 0) keyed.push_back(&survey);
    most_keys = std::max(most_keys, survey.key_count);
  }
  if (keyed.size() < 2) return std::nullopt;
  shards.call().begin_phase("comparing the shards' keys");
  if (std::ranges::any_of(keyed, [&](const Survey* survey) {
        return survey->hash_method != keyed[0]->hash_method;
      })) {
    return compare_keys(shards, {});
  }

  const uint64_t slices = ceil_div(most_keys, shards.hashes_per_reply());
  if (slices == 1) return find_among(shards, shards.take_surveyed_hashes());
  for (uint64_t slice = 0; slice < slices; ++slice) {
    std::vector<Writer> requests = shards.requests(Request::kKeyHashes);
    for (Writer& request : requests) {
      request.number(slices);
      request.number(slice);
    }
    if (auto split = find_among(shards, shards.ask(requests))) return split;
  }
  return std::nullopt;
}

}  // namespace pgp::shards
