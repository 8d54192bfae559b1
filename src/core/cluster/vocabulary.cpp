#include "core/cluster/vocabulary.h"

#include "core/base/error.h"
#include "core/exec/sort.h"

namespace pgp::cluster {
namespace {

// The texts that some shard has more often than its slack, each once, after those of `named`.
Items list_items(Shards& shards, uint64_t least_count, const Items& named) {
  const Search search{least_count, {.max_size = 1, .top_k = {}}, false};
  Items listed;
  for (Reader& reply : shards.ask(shards.requests_above_slacks(Request::kList, search))) {
    reply.flag();
    for (std::string& item : reply.items()) listed.push_back(std::move(item));
  }
  Buffer<std::string_view> sorted;
  for (const std::string& item : listed) sorted.push_back(item);
  parallel_sort(shards.call(), std::span(sorted));
  Items distinct = named;
  distinct.insert(distinct.end(), sorted.begin(), std::unique(sorted.begin(), sorted.end()));
  return distinct;
}

// Items that share a rank.
struct Group {
  uint64_t count = 0;
  size_t counted_shards = 0;
  std::string spelling;
  Code code = kNoCode;
};

}  // namespace

Vocabulary agree_on_items(Shards& shards, uint64_t least_count, const Items& named) {
  shards.call().begin_phase("finding the frequent items");
  const Items listed = list_items(shards, least_count, named);
  std::vector<Writer> requests = shards.requests(Request::kDescribe);
  for (Writer& request : requests) request.items(listed);
  std::vector<Reader> replies = shards.ask(requests);

  Buffer<Code> ranks(listed.size());
  Vector<Group> groups(listed.size());
  for (size_t shard = 0; shard < replies.size(); ++shard) {
    for (Code& rank : ranks) {
      const Code own_rank = replies[shard].number(listed.size() - 1);
      const uint64_t count = replies[shard].number();
      std::string spelling = replies[shard].text();
      if (shard == 0) rank = own_rank;
      if (rank != own_rank) {
        throw Error(ErrorCode::kWrongColumns, "the shards compare items differently",
                    "Give the column one type and collation everywhere, with a cast or COLLATE.");
      }
      Group& group = groups[rank];
      if (count == 0 || std::exchange(group.counted_shards, shard + 1) > shard) continue;
      if (group.count == 0 || spelling < group.spelling) group.spelling = std::move(spelling);
      group.count += count;
    }
  }

  Vocabulary vocabulary;
  for (Group& group : groups) {
    if (group.count < least_count) continue;
    group.code = vocabulary.items.size();
    vocabulary.items.push_back(std::move(group.spelling));
  }
  for (size_t i = 0; i < named.size(); ++i) vocabulary.named.push_back(groups[ranks[i]].code);
  return vocabulary;
}

}  // namespace pgp::cluster
