#include "pg/functions/cluster/proxy_transport.h"

#include "pg/call/result_set.h"
#include "pg/functions/cluster/portable_type.h"

extern "C" {
#include "executor/executor.h"
}

namespace pgp::pg {
namespace {

// Calls a function of the schema patterns_cluster that returns a row or an array, never NULL.
template <size_t kCount>
Datum call_helper(const char* name, const std::array<std::optional<Datum>, kCount>& arguments) {
  return guarded([&] {
    FmgrInfo function;
    const char* qualified = psprintf("patterns_cluster.%s", name);
    fmgr_info(DatumGetObjectId(DirectFunctionCall1(regprocin, CStringGetDatum(qualified))),
              &function);
    LOCAL_FCINFO(call, kCount);
    InitFunctionCallInfoData(*call, &function, kCount, InvalidOid, nullptr, nullptr);
    NullableDatum* next = call->args;
    for (const std::optional<Datum>& value : arguments) *next++ = {value.value_or(0), !value};
    // PL/pgSQL returns an expanded value, which the next function to get it would take over.
    return PointerGetDatum(PG_DETOAST_DATUM(FunctionCallInvoke(call)));
  });
}

std::string literal_of(Datum value, const ValueType& type) {
  const std::string text(TextCast{type}(value));
  return concat(guarded([&] { return quote_literal_cstr(text.c_str()); }),
                "::", portable_name(type));
}

std::string call_of(const Arguments& arguments, std::string_view function,
                    std::initializer_list<std::string_view> passed_on) {
  std::string call = concat(function, "(pg_catalog.current_setting('patterns_cluster.request')");
  for (const std::string_view name : passed_on) {
    if (const std::optional<Datum> value = arguments.datum(name)) {
      call += concat(", ", name, " => ",
                     literal_of(*value, ValueType::of(arguments.type(name), InvalidOid)));
    }
  }
  return call + ")";
}

size_t count_of(Datum shards) {
  return ArrayView(guarded([&] {
           bool is_null = false;
           return GetAttributeByName(DatumGetHeapTupleHeader(shards), "numbers", &is_null);
         }))
      .size();
}

}  // namespace

ProxyTransport::ProxyTransport(const Arguments& arguments, std::string_view function,
                               std::initializer_list<std::string_view> passed_on)
    : call_(text_datum(call_of(arguments, function, passed_on))),
      shards_(call_helper("open", std::array{arguments.datum("cluster")})),
      shard_count_(count_of(shards_)) {}

std::vector<std::string_view> ProxyTransport::exchange(std::span<const cluster::Writer> requests,
                                                       uint64_t max_results) {
  last_exchange_.reset();
  const InContext in_exchange(last_exchange_);
  std::vector<Datum> texts;
  for (const cluster::Writer& request : requests) texts.push_back(text_datum(request.view()));
  const Datum list = guarded([&] {
    return PointerGetDatum(
        construct_array(texts.data(), texts.size(), TEXTOID, -1, false, TYPALIGN_INT));
  });
  const Datum answered =
      call_helper<4>("exchange", {shards_, call_, list, Int32GetDatum(max_results)});

  Datum* elements = nullptr;
  int count = 0;
  guarded([&] {
    deconstruct_array(DatumGetArrayTypeP(answered), TEXTOID, -1, false, TYPALIGN_INT, &elements,
                      nullptr, &count);
  });
  // A missing reply reads as an empty one, which is malformed.
  std::vector<std::string_view> replies(shard_count_);
  for (size_t i = 0; i < std::min<size_t>(count, shard_count_); ++i) {
    replies[i] = varlena_bytes(elements[i]);
  }
  return replies;
}

}  // namespace pgp::pg
