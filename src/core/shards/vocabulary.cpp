#include "core/shards/vocabulary.h"

namespace pgp::shards {
namespace {

// The texts that some shard has more often than its slack, each once.
Items list_items(Shards& shards, uint64_t least_count) {
  const LocalQuery query{least_count, {.max_size = 1, .top_k = {}}, false};
  std::vector<Items> lists;
  for (Reader& reply : shards.ask(shards.requests_above_slacks(Request::kList, query))) {
    reply.flag();
    lists.push_back(reply.items());
  }
  Pacer pacer(shards.call());
  Buffer<std::string_view> sorted;
  for (const Items& list : lists) {
    for (size_t i = 0; i < list.size(); ++i) {
      pacer.step();
      sorted.push_back(list[i]);
    }
  }
  parallel_sort(shards.call(), std::span(sorted));
  Items items;
  for (size_t i = 0; i < sorted.size(); ++i) {
    pacer.step(1 + sorted[i].size());
    if (i == 0 || sorted[i] != sorted[i - 1]) items.push_back(sorted[i]);
  }
  return items;
}

// Items that share a rank.
struct Group {
  uint64_t count = 0;
  size_t counted_shards = 0;
  size_t spelling = 0;  // a position in `texts`; the caller's text for the item is the next
  Code code = kNoCode;
};

}  // namespace

Vocabulary agree_on_items(Shards& shards, uint64_t least_count, const Items& named) {
  shards.call().begin_phase("finding the frequent items");
  const Items listed = list_items(shards, least_count);
  std::vector<Writer> requests = shards.requests(Request::kDescribe);
  for (Writer& request : requests) {
    request.items(named);
    request.items(listed);
  }
  std::vector<Reader> replies = shards.ask(requests);

  Buffer<Code> ranks(named.size() + listed.size(), 0);
  Buffer<Group> groups(ranks.size(), {});
  bool are_ranked = false;
  Items texts;
  Buffer<char> spelling;
  for (size_t shard = 0; shard < replies.size(); ++shard) {
    Reader& reply = replies[shard];
    if (!reply.flag()) continue;
    const bool is_first = !std::exchange(are_ranked, true);
    for (Code& rank : ranks) {
      const Code own_rank = reply.number(ranks.size() - 1);
      if (is_first) rank = own_rank;
      if (rank != own_rank) {
        throw Error(ErrorCode::kWrongColumns, "the shards compare items differently",
                    "Give the column one type and collation everywhere, with a cast or COLLATE.");
      }
      if (!reply.flag()) continue;
      const uint64_t count = reply.number();
      std::string_view shown = reply.text();
      spelling.assign(shown);
      if (reply.flag()) shown = reply.text();
      Group& group = groups[rank];
      if (count == 0 || std::exchange(group.counted_shards, shard + 1) > shard) continue;
      if (group.count == 0 || shown < texts[group.spelling + 1]) {
        group.spelling = texts.size();
        texts.push_back({spelling.data(), spelling.size()});
        texts.push_back(shown);
      }
      group.count += count;
    }
  }

  Vocabulary vocabulary;
  for (Group& group : groups) {
    shards.call().check();
    if (group.count < least_count) continue;
    group.code = vocabulary.items.size();
    vocabulary.items.push_back(texts[group.spelling]);
    vocabulary.shown.push_back(texts[group.spelling + 1]);
  }
  for (size_t i = 0; i < named.size(); ++i) vocabulary.named.push_back(groups[ranks[i]].code);
  return vocabulary;
}

}  // namespace pgp::shards
