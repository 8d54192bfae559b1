// pg_patterns_shard_itemsets and pg_patterns_shard_episodes, which answer a coordinator.
#include "core/shards/responder.h"
#include "engine/jobs/episode_jobs.h"
#include "engine/jobs/itemset_jobs.h"
#include "pg/functions/episodes/log_arguments.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/functions/shards/styles.h"

namespace pgp::pg {
namespace {

using shards::Items;

// Names the source of an item that this shard's type cannot read.
constexpr std::string_view kSource = "another shard";

std::string_view request_of(const SqlCall& call) {
  const std::optional<Datum> request = call.arguments().datum("request");
  return request ? varlena_bytes(*request) : "";
}

Styles callers_styles(SqlCall& call) { return shards::styles_of(call, request_of(call)); }

// Returns read(), which reads the arguments that name items.
template <class Read>
auto in_callers_styles(SqlCall& call, const ValueType& item_type, const Read& read) {
  const StyleScope scope(callers_styles(call), item_type);
  return read();
}

class DecodedRows : public shards::ShardRows {
 public:
  size_t item_count() const override { return items_.size(); }

  Items print_neutral(std::span<const Code> codes) override {
    return print(codes, neutral_styles());
  }
  Items print_for_caller(std::span<const Code> codes) override {
    return print(codes, callers_styles_);
  }

  Items to_neutral(const Items& named) override {
    const ValueList values = parse(named, callers_styles_);
    return print(
        values.size(), [&](size_t i) { return values[i]; }, neutral_styles());
  }

  Buffer<Code> find(const Items& items) override {
    return items_.find(call_, parse(items, neutral_styles()));
  }

  Buffer<Code> rank(const Items& items) override {
    const ValueList values = parse(items, neutral_styles());
    Interner interner(call_, items_.type());
    Buffer<Code> ranks(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      call_.check();
      ranks[i] = interner.add(values[i]);
    }
    // A type without a sort order goes by its text.
    const StyleScope scope(neutral_styles(), items_.type());
    Buffer<Code> codes;
    const Dictionary sorted(call_, interner, codes);
    recode(call_, ranks, codes);
    return ranks;
  }

  void answer() {
    const shards::Writer reply = shards::answer(call_, *this, request_of(call_));
    call_.results().add(text_datum(reply.view()));
  }

 protected:
  DecodedRows(SqlCall& call, const Dictionary& items)
      : call_(call), items_(items), callers_styles_(callers_styles(call)) {}

  SqlCall& call() const { return call_; }

 private:
  ValueList parse(const Items& texts, const Styles& styles) const {
    const ValueType& type = items_.type();
    ValueList values(type);
    const StyleScope scope(styles, type);
    const Scratch scratch;
    const InContext in_scratch(scratch);
    for (size_t i = 0; i < texts.size(); ++i) {
      call_.check();
      values.push_back(type.parse(texts[i], ErrorCode::kInvalidArgument, kSource));
      scratch.reset();
    }
    return values;
  }

  Items print(size_t count, FunctionRef<Datum(size_t)> value_at, const Styles& styles) const {
    Items texts;
    const TextCast text_of(items_.type());
    const StyleScope scope(styles, items_.type());
    const Scratch scratch;
    const InContext in_scratch(scratch);
    for (size_t i = 0; i < count; ++i) {
      call_.check();
      texts.push_back(text_of(value_at(i)));
      scratch.reset();
    }
    return texts;
  }

  Items print(std::span<const Code> codes, const Styles& styles) const {
    return print(
        codes.size(), [&](size_t i) { return items_.value(codes[i]); }, styles);
  }

  SqlCall& call_;
  const Dictionary& items_;
  Styles callers_styles_;
};

class BasketRows : public DecodedRows {
 public:
  BasketRows(SqlCall& call, const BasketInput& baskets, Buffer<Code> containing)
      : DecodedRows(call, baskets.items), baskets_(baskets), containing_(std::move(containing)) {}

  shards::Survey survey() const override {
    return {{}, baskets_.input.count, call().rows_skipped()};
  }

  PatternList mine(const shards::LocalQuery& query) override {
    const std::span<const Code> required =
        query.is_anchored ? containing_ : std::span<const Code>();
    if (!required.empty() && required.back() == kNoCode) return {};
    return call().compute(engine::MineItemsets{.baskets = baskets_.input.id,
                                               .thresholds = {{}, query.min_count},
                                               .selection = query.selection,
                                               .containing = Buffer<Code>(required),
                                               .sorts = query.selection.top_k.has_value()});
  }

  void count(PatternList& patterns) override {
    itemsets::Lists sets;
    for (size_t i = 0; i < patterns.size(); ++i) {
      call().check();
      std::ranges::unique_copy(patterns[i].codes, std::back_inserter(sets.values));
      sets.end_list();
    }
    const Buffer<uint32_t> counts = call().compute(engine::CountItemsets{
        baskets_.input.id, std::move(sets), iota_buffer<Code>(call(), item_count())});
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

  shards::Survey survey() const override {
    const episodes::Counting& counting = request_.counting;
    return {{counting.ordered, request_.repeats, counting.parts_bound_the_count()},
            log_.population(counting.frequency),
            call().rows_skipped(),
            !log_.sequences};
  }

  PatternList mine(const shards::LocalQuery& query) override {
    episodes::MiningRequest request = request_;
    request.thresholds.min_count = query.min_count;
    request.selection = query.selection;
    if (!query.is_anchored) request.starts_with = request.ends_with = std::nullopt;
    return call().compute(engine::MineEpisodes{log_.input.id, request});
  }

  void count(PatternList& patterns) override {
    engine::CountEpisodes job{log_.input.id, request_.counting, std::move(patterns)};
    const Buffer<episodes::Tally> tallies = call().compute(job);
    patterns = std::move(job.episodes);
    for (size_t i = 0; i < tallies.size(); ++i) {
      patterns.set_tally(i, tallies[i].count, tallies[i].sequences);
    }
  }

 private:
  const LogInput& log_;
  episodes::MiningRequest request_;
};

}  // namespace

PGP_FUNCTION(shard_itemsets) {
  const TableExpr table(call.arguments(), "table_expr");
  const ValueType type = check_basket_columns(table);
  const auto containing =
      in_callers_styles(call, type, [&] { return items_argument(call, "containing", type); });
  const BasketInput baskets = load_baskets(call, table);
  BasketRows(
      call, baskets,
      in_callers_styles(
          call, type,
          [&] { return containing ? codes_of(call, baskets, *containing) : Buffer<Code>(); }))
      .answer();
}

PGP_FUNCTION(shard_episodes) {
  const LogArguments arguments(call.arguments());
  const LogInput log = load_log(call, arguments.table, arguments.columns);
  LogRows(call, log,
          in_callers_styles(call, log.events.type(),
                            [&] { return mining_request(call, log, arguments, {}, {}); }))
      .answer();
}

}  // namespace pgp::pg
