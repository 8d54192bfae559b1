// cluster_mine_itemsets and cluster_mine_episodes. Both check what they can before a shard starts.
#include "core/shards/mine.h"
#include "core/shards/split_keys.h"
#include "pg/base/settings.h"
#include "pg/functions/episodes/log_arguments.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/functions/shards/proxy_transport.h"
#include "pg/functions/shards/styles.h"

namespace pgp::pg {
namespace {

// PL/Proxy has set the client's encoding, to which textsend converts, to the coordinator's.
constexpr const char* kReply = "SELECT pg_catalog.textsend(reply) FROM";

Error split_key_error(Family family, const shards::SplitKey& split,
                      const ProxyTransport& transport) {
  const std::string_view noun = family == Family::kItemsets ? "basket" : "sequence";
  return {
      ErrorCode::kNotSupported, concat(noun, " ", pg::quoted(split.key), " is on several shards"),
      concat("Keep each ", noun,
             " on one shard. If the keys are only unique within a shard, "
             "add the shard's number: current_setting('patterns_cluster.shard') || ':' || key."),
      concat("Both ", transport.label(split.shard), " and ", transport.label(split.other_shard),
             " have it.")};
}

void mine_on_shards(SqlCall& call, Family family, shards::Query query, const Declaration& callee) {
  const std::string passed = concat(kRequest, ", ", passed_to(callee, call.arguments()));
  ProxyTransport transport(call, {kReply, callee.name, passed});
  shards::Shards shards(call, transport, current_styles());
  if (const auto split = find_split_key(shards)) throw split_key_error(family, *split, transport);
  call.skip_rows(family == Family::kItemsets ? "a NULL basket" : "a NULL",
                 shards.survey().skipped_rows);
  query.max_candidates = max_proposals_setting();
  const shards::Found found = call.timed([&] { return shards::mine(shards, query); });
  ValueList items(ValueType::of(TEXTOID, InvalidOid));
  for (size_t i = 0; i < found.items.size(); ++i) {
    call.check();
    items.push_image(found.items[i]);
  }
  PatternRows(call, family, items, shards.survey().population).add_all(found.patterns);
}

}  // namespace

PGP_FUNCTION(cluster_itemsets, on_shards(kMineItemsets)) {
  check_remote_table_expr(arguments);
  const itemsets::Query plain = itemset_query(arguments);
  const auto containing = arguments.texts(kContaining).value_or(std::vector<std::string>());
  if (plain.kind != itemsets::Kind::kAll) {
    throw Error(ErrorCode::kNotSupported,
                concat("kind ", pg::quoted(arguments.text(kKind).value_or("")),
                       " is not supported on a cluster"),
                "Mine all itemsets, and narrow them with top_k, max_size or containing.");
  }
  mine_on_shards(call, Family::kItemsets, {plain.thresholds, plain.selection, containing},
                 kShardItemsets);
}

PGP_FUNCTION(cluster_episodes, on_shards(kMineEpisodes)) {
  check_remote_table_expr(arguments);
  const CountingArguments checked(arguments, std::nullopt);
  const shards::Query query{.thresholds = thresholds_argument(arguments),
                            .selection = selection_argument(arguments),
                            .starts_with = arguments.text(kStartsWith),
                            .ends_with = arguments.text(kEndsWith)};
  mine_on_shards(call, Family::kEpisodes, query, kShardEpisodes);
}

}  // namespace pgp::pg
