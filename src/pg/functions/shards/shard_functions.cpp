// pg_patterns_shard_itemsets and pg_patterns_shard_episodes, which answer a coordinator.
//
// All requests of one call must be answered from one state of the rows. The survey names that state
// by its cache entry and by a fingerprint of the decoded input. A later request opens that entry,
// even if the tables have changed since. If the entry is gone, or never was, the shard reads the
// rows again, and goes on only if their fingerprint is the same.
#include "core/shards/responder.h"
#include "engine/jobs/episode_jobs.h"
#include "engine/jobs/fingerprint_jobs.h"
#include "engine/jobs/itemset_jobs.h"
#include "pg/functions/episodes/log_arguments.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/functions/shards/key_hashes.h"
#include "pg/functions/shards/proxy_transport.h"
#include "pg/functions/shards/styles.h"

namespace pgp::pg {
namespace {

using shards::Items;

constexpr Argument kRequestArgument{"request", TEXTOID, kRequired};

// Names the source of an item that this shard's type cannot read.
constexpr std::string_view kSource = "another shard";

// What Survey::state holds, in hexadecimal.
struct State {
  EntryName entry;  // all zeros if the input is not cached
  uint64_t fingerprint;
};

// The argument `request`. Reading it makes the call prefer the cache entry that was surveyed.
struct ShardRequest {
  explicit ShardRequest(SqlCall& call) {
    if (const auto request = call.arguments().datum(kRequestArgument))
      text = varlena_bytes(*request);
    shards::Reader reader(call, text);
    shards::Header header = read_header(reader);
    styles = std::move(header.styles);
    if (header.state.empty()) return;
    if (header.state.size() != 2 * sizeof(State)) throw shards::malformed_message();
    auto* bytes = reinterpret_cast<char*>(&surveyed.emplace());
    guarded([&] { hex_decode(header.state.data(), header.state.size(), bytes); });
    call.prefer_entry(surveyed->entry);
  }

  // Returns read(), which reads the arguments that name items.
  template <class Read>
  auto in_callers_styles(const ValueType& item_type, const Read& read) const {
    const StyleScope scope(styles, item_type);
    return read();
  }

  std::string_view text;
  Styles styles;
  std::optional<State> surveyed;
};

void raise_changed_rows() {
  guarded([] {
    ereport(
        ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
        errmsg("the rows of table_expr changed while they were being mined"),
        errdetail("Mining reads a shard several times, and its cache did not keep the first read."),
        errhint("Try again. To mine beside writers, select only rows that stay as they are, or "
                "let the shard's pg_patterns.cache_size hold the input."));
  });
}

ValueList parse(Call& call, const ValueType& type, const Items& texts, const Styles& styles) {
  ValueList values(type);
  const StyleScope scope(styles, type);
  for_each_in_scratch(call, texts.size(), [&](size_t i) {
    values.push_back(type.parse(texts[i], ErrorCode::kInvalidArgument, kSource));
  });
  return values;
}

Items print(Call& call, const ValueList& values, std::span<const Code> positions,
            const Styles& styles) {
  Items texts;
  if (positions.empty()) return texts;
  const TextCast text_of(values.type());
  const StyleScope scope(styles, values.type());
  for_each_in_scratch(call, positions.size(),
                      [&](size_t i) { texts.push_back(text_of(values[positions[i]])); });
  return texts;
}

Buffer<Code> rank_texts(Call& call, const ValueType& type, const Items& texts) {
  const ValueList values = parse(call, type, texts, neutral_styles());
  Interner interner(call, type);
  Buffer<Code> ranks(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    call.check();
    ranks[i] = interner.add(values[i]);
  }
  // A type without a sort order goes by its text.
  const StyleScope scope(neutral_styles(), type);
  Buffer<Code> codes;
  const Dictionary sorted(call, interner.values(), codes);
  recode(call, ranks, codes);
  return ranks;
}

class DecodedRows : public shards::ShardRows {
 public:
  size_t item_count() const override { return items_.size(); }

  Items print_neutral(std::span<const Code> codes) override {
    return print(call_, items_.values(), codes, neutral_styles());
  }
  Items print_for_caller(std::span<const Code> codes) override {
    return print(call_, items_.values(), codes, request_.styles);
  }
  Items to_neutral(const Items& named) override {
    return print(call_, parse(call_, items_.type(), named, request_.styles),
                 iota_buffer<Code>(call_, named.size()), neutral_styles());
  }
  Buffer<Code> find(const Items& items) override {
    return items_.find(call_, parse(call_, items_.type(), items, neutral_styles()));
  }
  Buffer<Code> rank(const Items& items) override { return rank_texts(call_, items_.type(), items); }

  std::span<const uint64_t> key_hashes() override { return hashed_keys().hashes; }
  Items print_keys(std::span<const Code> positions) override {
    return print(call_, keys_, positions, neutral_styles());
  }
  Buffer<Code> rank_keys(const Items& keys) override {
    if (keys.empty() || keys_.size() == 0) return {};
    const ValueType& type = keys_.type();
    return rank_texts(call_, type.oid == RECORDOID ? type.with_fields_of(keys_[0]) : type, keys);
  }

  void answer() {
    const std::optional<State>& surveyed = request_.surveyed;
    if (surveyed && call_.entry() != surveyed->entry && fingerprint() != surveyed->fingerprint) {
      raise_changed_rows();
    }
    const shards::Writer reply = shards::answer(call_, *this, request_.text);
    call_.results().add(text_datum(reply.view()));
  }

 protected:
  DecodedRows(SqlCall& call, const ShardRequest& request, const Dictionary& items,
              const ValueList& keys)
      : call_(call), request_(request), items_(items), keys_(keys) {}

  SqlCall& call() const { return call_; }

  shards::Survey survey_with(uint64_t population, bool is_unnamed_sequence) {
    const State state{call_.entry().value_or(EntryName{}), fingerprint()};
    std::string hexadecimal(2 * sizeof(state), ' ');
    hex_encode(reinterpret_cast<const char*>(&state), sizeof(state), hexadecimal.data());
    return {shape(),      population,           call_.rows_skipped(), is_unnamed_sequence,
            keys_.size(), hashed_keys().method, hexadecimal};
  }

  // The fingerprint of the input in the engine, which has codes for items and no keys.
  virtual uint64_t fingerprint_of_codes() = 0;

 private:
  const KeyHashes& hashed_keys() {
    if (!hashed_keys_) hashed_keys_ = hash_keys(call_, keys_);
    return *hashed_keys_;
  }

  uint64_t fingerprint() {
    uint64_t hash = fingerprint_of_codes();
    shards::Pacer pacer(call_);
    for (const uint64_t key : key_hashes()) {
      pacer.step();
      hash += shards::mix(key);
    }
    const Storage& storage = items_.type().storage;
    for (Code code = 0; code < items_.size(); ++code) {
      call_.check();
      const Datum item = items_.value(code);
      hash = shards::mix(hash) + (storage.by_value ? item : hash_of(storage.image_of(item)));
    }
    return hash;
  }

  SqlCall& call_;
  const ShardRequest& request_;
  const Dictionary& items_;
  const ValueList& keys_;
  std::optional<KeyHashes> hashed_keys_;
};

class BasketRows : public DecodedRows {
 public:
  BasketRows(SqlCall& call, const ShardRequest& request, const BasketInput& baskets,
             Buffer<Code> containing)
      : DecodedRows(call, request, baskets.items, baskets.keys),
        baskets_(baskets.input),
        containing_(std::move(containing)) {}

  shards::Shape shape() const override { return {}; }
  shards::Survey survey() override { return survey_with(baskets_.count, false); }

  PatternList mine(const shards::LocalQuery& query) override {
    const std::span<const Code> required =
        query.is_anchored ? containing_ : std::span<const Code>();
    if (!required.empty() && required.back() == kNoCode) return {};
    return call().compute(engine::MineItemsets{.baskets = baskets_.id,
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
        baskets_.id, std::move(sets), iota_buffer<Code>(call(), item_count())});
    for (size_t i = 0; i < counts.size(); ++i) patterns.set_tally(i, counts[i], 0);
  }

 private:
  uint64_t fingerprint_of_codes() override {
    return call().jobs().run(engine::FingerprintBaskets{baskets_.id});
  }

  engine::Built baskets_;
  Buffer<Code> containing_;
};

class LogRows : public DecodedRows {
 public:
  LogRows(SqlCall& call, const ShardRequest& request, const LogInput& log, const ValueList& keys,
          const episodes::MiningRequest& mining)
      : DecodedRows(call, request, log.events, keys), log_(log), mining_(mining) {}

  shards::Shape shape() const override {
    return {mining_.counting.ordered, mining_.repeats, mining_.counting.parts_bound_the_count()};
  }
  shards::Survey survey() override {
    return survey_with(log_.population(mining_.counting.frequency), !log_.sequences);
  }

  PatternList mine(const shards::LocalQuery& query) override {
    episodes::MiningRequest request = mining_;
    request.thresholds.min_count = query.min_count;
    request.selection = query.selection;
    if (!query.is_anchored) request.starts_with = request.ends_with = std::nullopt;
    return call().compute(engine::MineEpisodes{log_.input.id, request});
  }

  void count(PatternList& patterns) override {
    engine::CountEpisodes job{log_.input.id, mining_.counting, std::move(patterns)};
    const Buffer<episodes::Tally> tallies = call().compute(job);
    patterns = std::move(job.episodes);
    for (size_t i = 0; i < tallies.size(); ++i) {
      patterns.set_tally(i, tallies[i].count, tallies[i].sequences);
    }
  }

 private:
  uint64_t fingerprint_of_codes() override {
    return call().jobs().run(engine::FingerprintLog{log_.input.id}) + log_.scale.step;
  }

  const LogInput& log_;
  episodes::MiningRequest mining_;
};

}  // namespace

const Declaration kShardItemsets{"pg_patterns_shard_itemsets",
                                 {kRequestArgument, kTableExpr, kContaining, kParams},
                                 "reply text",
                                 nullptr,
                                 Twin::kNo,
                                 "STABLE ROWS 1"};
PGP_FUNCTION(shard_itemsets, kShardItemsets) {
  const TableExpr table(arguments, kTableExpr);
  const ValueType type = check_basket_columns(table);
  const ShardRequest request(call);
  const auto containing =
      request.in_callers_styles(type, [&] { return items_argument(call, kContaining, type); });
  const BasketInput baskets = load_baskets(call, table, BasketKeys::kKeep);
  Buffer<Code> codes = request.in_callers_styles(type, [&] {
    return containing ? codes_of(call, baskets.items, *containing) : Buffer<Code>();
  });
  BasketRows(call, request, baskets, std::move(codes)).answer();
}

const Declaration kShardEpisodes{
    "pg_patterns_shard_episodes",
    {kRequestArgument, kTableExpr, kMaxSpan, kMinGap, kMaxGap, kContiguous, kFrequency, kOrdered,
     kRepeats, kStartsWith, kEndsWith, kParams},
    "reply text",
    nullptr,
    Twin::kNo,
    "STABLE ROWS 1"};
PGP_FUNCTION(shard_episodes, kShardEpisodes) {
  const LogArguments source(arguments);
  const ShardRequest request(call);
  const LogInput log = load_log(call, source.table, source.columns);
  const episodes::MiningRequest mining = request.in_callers_styles(
      log.events.type(), [&] { return mining_request(call, log, source, {}, {}); });
  const ValueList no_keys;
  LogRows(call, request, log, log.sequences ? log.sequences->values : no_keys, mining).answer();
}

}  // namespace pgp::pg
