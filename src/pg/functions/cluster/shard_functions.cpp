// pg_patterns_shard_itemsets and pg_patterns_shard_episodes, which answer a coordinator.
#include <numeric>

#include "core/cluster/shard.h"
#include "core/episodes/episodes.h"
#include "core/itemsets/count.h"
#include "core/itemsets/mine.h"
#include "pg/call/processors.h"
#include "pg/functions/episodes/log_arguments.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/types/texts.h"

namespace pgp::pg {
namespace {

using cluster::Items;

// Names the source of an item that this shard's type cannot read.
constexpr std::string_view kSource = "another shard";

class DecodedRows : public cluster::ShardRows {
 public:
  size_t item_count() const override { return items_.size(); }
  std::string_view spell(Code code) override { return texts_.view(code); }
  Buffer<Code> find(const Items& items) override { return items_.find(call_, items, kSource); }

  Buffer<Code> rank(const Items& items) override {
    const ValueList values = parse_values(call_, items_.type(), items, kSource);
    Interner interner(call_, items_.type());
    Buffer<Code> ranks(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      call_.check();
      ranks[i] = interner.add(values[i]);
    }
    Buffer<Code> codes;
    const Dictionary sorted(call_, interner, codes);
    recode(call_, ranks, codes);
    return ranks;
  }

  void answer(std::string_view request) {
    const cluster::Writer reply = cluster::answer(call_, *this, request);
    call_.results().add(text_datum(reply.view()));
  }

 protected:
  DecodedRows(SqlCall& call, const Dictionary& items)
      : call_(call), items_(items), texts_(items.values()) {}

  SqlCall& call() const { return call_; }

 private:
  SqlCall& call_;
  const Dictionary& items_;
  Texts texts_;
};

class BasketRows : public DecodedRows {
 public:
  BasketRows(SqlCall& call, const BasketInput& baskets, Buffer<Code> containing)
      : DecodedRows(call, baskets.items()), baskets_(baskets), containing_(std::move(containing)) {}

  cluster::Survey survey() const override { return {{}, baskets_.size(), call().rows_skipped()}; }

  PatternList mine(const cluster::Search& search) override {
    itemsets::Query query{.thresholds = {{}, search.min_count}, .selection = search.selection};
    if (search.is_anchored) query.containing = containing_;
    if (!query.containing.empty() && query.containing.back() == kNoCode) return {};
    const auto mine = search.selection.top_k ? itemsets::mine : itemsets::mine_unsorted;
    return compute_itemsets(call(),
                            [&](const auto& context) { return mine(context, baskets_, query); });
  }

  void count(PatternList& patterns) override {
    itemsets::Lists sets;
    for (size_t i = 0; i < patterns.size(); ++i) {
      call().check();
      std::ranges::unique_copy(patterns[i].codes, std::back_inserter(sets.values));
      sets.end_list();
    }
    Buffer<Code> items(item_count());
    std::iota(items.begin(), items.end(), 0);
    const Buffer<uint32_t> counts = compute_itemsets(
        call(), [&](const auto& context) { return count_sets(context, baskets_, sets, items); });
    for (size_t i = 0; i < counts.size(); ++i) patterns.set_tally(i, counts[i], 0);
  }

 private:
  const BasketInput& baskets_;
  Buffer<Code> containing_;
};

class LogRows : public DecodedRows {
 public:
  LogRows(SqlCall& call, const LogInput& log, const episodes::MiningRequest& request)
      : DecodedRows(call, log.events), log_(log), request_(request) {}

  cluster::Survey survey() const override {
    const episodes::Counting& counting = request_.counting;
    return {{counting.ordered, request_.repeats, counting.parts_bound_the_count()},
            log_.population(counting.frequency),
            call().rows_skipped(),
            !log_.sequences};
  }

  PatternList mine(const cluster::Search& search) override {
    episodes::MiningRequest request = request_;
    request.thresholds.min_count = search.min_count;
    request.selection = search.selection;
    if (!search.is_anchored) request.starts_with = request.ends_with = std::nullopt;
    return compute_episodes(call(), [&](auto& processors) {
      return episodes::mine(call(), processors, log_, request);
    });
  }

  void count(PatternList& patterns) override {
    const Buffer<episodes::Tally> tallies = compute_episodes(call(), [&](auto& processors) {
      return episodes::count(call(), processors, log_, request_.counting, patterns);
    });
    for (size_t i = 0; i < tallies.size(); ++i) {
      patterns.set_tally(i, tallies[i].count, tallies[i].sequences);
    }
  }

 private:
  const LogInput& log_;
  episodes::MiningRequest request_;
};

std::string_view request_argument(const Arguments& arguments) {
  const std::optional<Datum> request = arguments.datum("request");
  return request ? varlena_bytes(*request) : "";
}

}  // namespace

PGP_FUNCTION(shard_itemsets) {
  const TableExpr table(call.arguments(), "table_expr");
  const auto containing = items_argument(call, "containing", check_basket_columns(table));
  const auto baskets = load_baskets(call, table);
  BasketRows(call, *baskets, containing ? codes_of(call, *baskets, *containing) : Buffer<Code>())
      .answer(request_argument(call.arguments()));
}

PGP_FUNCTION(shard_episodes) {
  const LogArguments arguments(call.arguments());
  const auto log = load_log(call, arguments.table, arguments.columns);
  LogRows(call, *log, mining_request(call, *log, arguments, {}, {}))
      .answer(request_argument(call.arguments()));
}

}  // namespace pgp::pg
