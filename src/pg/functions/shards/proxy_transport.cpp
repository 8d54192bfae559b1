#include "pg/functions/shards/proxy_transport.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "pg/functions/shards/styles.h"

namespace pgp::pg {
namespace {

// PostgreSQL, PL/Proxy and libpq copy what passes through them. So many copies exist at most of
// each byte that is handed over, that is sent to one shard, and that is received.
constexpr size_t kCopiesOfGiven = 6;
constexpr size_t kCopiesOfSent = 2;
constexpr size_t kCopiesOfReceived = 3;

// Accounts for memory that PostgreSQL, PL/Proxy and libpq allocate.
class Charge : Immovable {
 public:
  Charge(MemoryBudget& budget, size_t bytes) : budget_(budget), bytes_(bytes) {
    budget.charge(bytes);
  }
  ~Charge() { budget_.refund(bytes_); }

 private:
  MemoryBudget& budget_;
  size_t bytes_;
};

// Only a shard knows the parameters' types, so it is the one to read them in the caller's styles.
std::string params_argument(const Arguments& arguments, std::string_view schema) {
  if (!arguments.datum("params")) return "";
  const Styles styles = current_styles();
  std::string list;
  for (size_t i = 0; i < styles.size(); ++i)
    list += concat(i > 0 ? ", " : "", literal_of(styles[i]));
  return concat(", params => ", schema, ".pg_patterns_shard_params(",
                passed_on(arguments, {"table_expr", "params"}), ", styles => ARRAY[", list, "])");
}

TypedDatum bigints_of(const std::vector<size_t>& numbers) {
  std::vector<Datum> elements(numbers.size());
  std::ranges::transform(numbers, elements.begin(), [](size_t n) { return Int64GetDatum(n); });
  return {INT8ARRAYOID, guarded([&] {
            return PointerGetDatum(construct_array(elements.data(), elements.size(), INT8OID,
                                                   sizeof(int64), true, TYPALIGN_DOUBLE));
          })};
}

}  // namespace

ProxyTransport::ProxyTransport(SqlCall& call, const ShardCall& shard_call)
    : call_(call), connected_(call.arguments()) {
  for (const std::string& schema : connected_.schemas) {
    queries_.push_back(concat(shard_call.before, " ", schema, ".", shard_call.function, "(",
                              shard_call.arguments, params_argument(call.arguments(), schema), ")",
                              shard_call.after));
  }
}

// libpq takes in whatever comes, so each shard is told how much it may send. At first all get equal
// shares. A shard that has more sends only its size, and if the sum fits, all are asked again.
std::vector<shards::Reply> ProxyTransport::exchange(std::string_view common,
                                                    std::span<const shards::Writer> own,
                                                    uint64_t max_results) {
  const size_t shards = shard_count();
  const std::vector<std::string_view> queries(queries_.begin(), queries_.end());
  std::vector<std::string_view> requests(shards);
  size_t own_bytes = 0;
  for (size_t shard = 0; shard < shards; ++shard) {
    if (!own.empty()) requests[shard] = own[shard].view();
    shards::check_message_size(common.size() + requests[shard].size());
    own_bytes += queries[shard].size() + requests[shard].size();
  }
  MemoryBudget& budget = *call_.memory(Location::kHost);
  const Charge sending(budget, kCopiesOfGiven * (common.size() + own_bytes) +
                                   kCopiesOfSent * (shards * common.size() + own_bytes));

  std::vector<size_t> sizes(shards);
  for (;;) {
    const size_t needed = std::reduce(sizes.begin(), sizes.end());
    // Charging evicts cached inputs to make room, or throws.
    budget.charge(kCopiesOfReceived * needed);
    const size_t spare = budget.unused() / kCopiesOfReceived / std::max<size_t>(shards, 1);
    budget.refund(kCopiesOfReceived * needed);
    std::vector<size_t> allowances = sizes;
    for (size_t& allowance : allowances) {
      allowance = std::min(allowance + spare, shards::kLongestMessage);
    }

    const Scratch scratch;
    const InContext in_scratch(scratch);
    std::vector<shards::Reply> replies(shards);
    for_each_row("SELECT * FROM patterns_cluster.exchange($1, $2, $3, $4, $5, $6)",
                 {connected_.shards,
                  array_of(queries),
                  bigints_of(allowances),
                  {TEXTOID, text_datum(common)},
                  array_of(requests),
                  {INT4OID, Int32GetDatum(max_results)}},
                 [&](const Datum* values) {
                   const size_t shard = DatumGetInt32(values[0]) - 1;
                   shards::Reply& reply = replies.at(shard);
                   sizes[shard] = DatumGetInt64(values[1]);
                   shards::check_message_size(sizes[shard]);
                   reply.skipped_rows = DatumGetInt64(values[2]);
                   if (sizes[shard] > allowances[shard]) return;
                   reply.bytes.reserve(sizes[shard]);
                   reply.bytes.append(varlena_bytes(values[3]));
                 });
    if (std::ranges::equal(sizes, allowances, std::less_equal())) return replies;
  }
}

}  // namespace pgp::pg
