#include "pg/functions/shards/proxy.h"

#include <stdexcept>

#include "pg/base/scratch.h"
#include "pg/call/result_set.h"
#include "pg/types/array_view.h"

extern "C" {
#include "executor/spi.h"
#include "utils/datum.h"
}

namespace pgp::pg {
namespace {

struct Receiver : DestReceiver {
  explicit Receiver(FunctionRef<void(const Datum*)> take_row)
      : DestReceiver{receive, [](DestReceiver*, int, TupleDesc) {}, [](DestReceiver*) {},
                     [](DestReceiver*) {}, DestTuplestore},
        take(take_row) {}

  static bool receive(TupleTableSlot* slot, DestReceiver* receiver) {
    slot_getallattrs(slot);
    entry_point([&] {
      for (int i = 0; i < slot->tts_nvalid; ++i) {
        if (slot->tts_isnull[i]) throw std::logic_error("the shards' transport gave a NULL");
      }
      static_cast<Receiver*>(receiver)->take(slot->tts_values);
    });
    return true;
  }

  FunctionRef<void(const Datum*)> take;
};

std::vector<std::string> texts_of(Datum array) {
  std::vector<std::string> texts;
  ArrayView(array).for_each(kTextStorage, [&](Datum text, bool is_null) {
    texts.emplace_back(is_null ? "" : varlena_bytes(text));
  });
  return texts;
}

}  // namespace

void for_each_row(const char* query, std::initializer_list<TypedDatum> parameters,
                  FunctionRef<void(const Datum*)> take) {
  Receiver receiver(take);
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

TypedDatum array_of(std::span<const std::string_view> texts) {
  std::vector<Datum> elements;
  elements.reserve(texts.size());
  for (const std::string_view text : texts) elements.push_back(text_datum(text));
  return {TEXTARRAYOID, guarded([&] {
            return PointerGetDatum(construct_array(elements.data(), elements.size(), TEXTOID, -1,
                                                   false, TYPALIGN_INT));
          })};
}

ConnectedShards::ConnectedShards(const Arguments& arguments) {
  const std::optional<Datum> name = arguments.datum("cluster");
  MemoryContext home = CurrentMemoryContext;
  const char* query =
      "SELECT shards, pg_catalog.pg_typeof(shards), schemas, labels "
      "FROM patterns_cluster.open($1) shards";
  for_each_row(query, {{TEXTOID, name.value_or(0), !name}}, [&](const Datum* values) {
    const InContext at_home(home);
    shards = {DatumGetObjectId(values[1]),
              guarded([&] { return datumCopy(values[0], false, -1); })};
    schemas = texts_of(values[2]);
    labels = texts_of(values[3]);
  });
}

}  // namespace pgp::pg
