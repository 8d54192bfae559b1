#include "core/shards/split_keys.h"

#include <algorithm>

namespace pgp::shards {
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
