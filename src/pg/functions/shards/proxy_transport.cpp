#include "pg/functions/shards/proxy_transport.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "pg/base/scratch.h"
#include "pg/call/result_set.h"
#include "pg/functions/shards/styles.h"
#include "pg/query/statement.h"
#include "pg/types/array_view.h"
#include "pg/types/numbers.h"

namespace pgp::pg {

std::string passed_on(const Arguments& arguments, const std::vector<std::string_view>& names) {
  const Styles styles = literal_styles();
  std::string list;
  for (const std::string_view name : names) {
    list += concat(list.empty() ? "" : ", ", name, " => ");
    if (const std::optional<Datum> value = arguments.datum(name)) {
      const ValueType type = ValueType::of(arguments.type(name), InvalidOid);
      const StyleScope scope(styles, type);
      list += concat(literal_of(TextCast(type)(*value)), "::", portable_name(type));
    } else {
      list += "NULL";
    }
  }
  return list;
}

std::string passed_to(const Declaration& callee, const Arguments& arguments) {
  std::vector<std::string_view> names;
  for (const Argument& argument : callee.arguments) {
    if (argument.name == kParams.name || argument.role == TableRole::kOther) continue;
    if (arguments.position(argument) >= 0) names.push_back(argument);
  }
  return passed_on(arguments, names);
}

// The literal reads the same under either value of standard_conforming_strings.
std::string literal_of(std::string_view text) {
  const std::string terminated(text);
  return guarded([&] { return quote_literal_cstr(terminated.c_str()); });
}

std::string portable_name(const ValueType& type) {
  if (const std::optional<ValueType> element = type.element()) {
    return portable_name(*element) + "[]";
  }
  if (is_pgvector(type)) return "real[]";
  if (type.category() == TYPCATEGORY_STRING) return "pg_catalog.text";
  return guarded([&] {
    HeapTuple tuple = catalog_row(TYPEOID, type.oid);
    if (tuple == nullptr) elog(ERROR, "cache lookup failed for type %u", type.oid);
    const auto& row = fields_in<FormData_pg_type>(tuple);
    return quote_qualified_identifier(get_namespace_name(row.typnamespace), NameStr(row.typname));
  });
}

bool is_pgvector(const ValueType& type) {
  const std::optional<NumberColumn> numbers = NumberColumn::of(type);
  return numbers && !numbers->is_scalar() && !type.element();
}

namespace {

std::vector<std::string> texts_of(Datum array) {
  std::vector<std::string> texts;
  ArrayView(array).for_each(kTextStorage, [&](Datum text, bool is_null) {
    texts.emplace_back(is_null ? "" : varlena_bytes(text));
  });
  return texts;
}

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

}  // namespace

void for_each_row(const char* query, int columns, std::initializer_list<TypedDatum> parameters,
                  FunctionRef<void(const Datum*)> take) {
  const auto take_row = [&](const Datum* values, const bool* nulls) {
    if (std::count(nulls, nulls + columns, true) > 0) {
      throw std::logic_error("the shards' transport gave a NULL");
    }
    take(values);
    return true;
  };
  RowReceiver receiver(take_row);
  guarded([&] {
    SPIExecuteOptions options{};
    options.dest = &receiver;
    options.params = makeParamList(static_cast<int>(parameters.size()));
    ParamExternData* next = options.params->params;
    for (const TypedDatum& given : parameters)
      *next++ = {given.value, given.is_null, 0, given.type};
    SPI_connect();
    SPI_execute_extended(query, &options);
    SPI_finish();
  });
}

TypedDatum array_of(std::vector<Datum> elements, Oid type) {
  const Storage storage = ValueType::of(type, InvalidOid).storage;
  return guarded([&]() -> TypedDatum {
    return {get_array_type(type),
            PointerGetDatum(construct_array(elements.data(), elements.size(), type, storage.length,
                                            storage.by_value, storage.alignment))};
  });
}

TypedDatum array_of(std::span<const std::string_view> texts) {
  std::vector<Datum> elements(texts.size());
  std::ranges::transform(texts, elements.begin(), text_datum);
  return array_of(std::move(elements), TEXTOID);
}

ConnectedShards::ConnectedShards(const Arguments& arguments) {
  const std::optional<Datum> name = arguments.datum("cluster");
  MemoryContext home = CurrentMemoryContext;
  const char* query =
      "SELECT shards, pg_catalog.pg_typeof(shards), schemas, labels "
      "FROM patterns_cluster.open($1) shards";
  for_each_row(query, 4, {{TEXTOID, name.value_or(0), !name}}, [&](const Datum* values) {
    const InContext at_home(home);
    shards = {DatumGetObjectId(values[1]),
              guarded([&] { return datumCopy(values[0], false, -1); })};
    schemas = texts_of(values[2]);
    labels = texts_of(values[3]);
  });
}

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
    for_each_row("SELECT * FROM patterns_cluster.exchange($1, $2, $3, $4, $5, $6)", 4,
                 {connected_.shards,
                  array_of(queries),
                  array_of(allowances, INT8OID),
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
