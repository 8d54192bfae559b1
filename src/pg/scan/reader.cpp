#include "pg/scan/reader.h"

#include <algorithm>
#include <vector>

#include "pg/base/scratch.h"
#include "pg/scan/packing_node.h"
#include "pg/scan/row_pack.h"

extern "C" {
#include "executor/executor.h"
#include "tcop/dest.h"
#include "utils/snapmgr.h"
}

namespace pgp::pg {
namespace {

// The executor is used directly, and not through SPI, so that a plan can be packed or merely
// started. Running it to the end in one go keeps parallel plans parallel.
void execute(const TableExpr& table, PlannedStmt* plan, DestReceiver* receiver) {
  const ParsedQuery& parsed = table.parsed();
  guarded_in_query(parsed.source, [&] {
    QueryDesc* query = CreateQueryDesc(plan, parsed.source, GetActiveSnapshot(), InvalidSnapshot,
                                       receiver != nullptr ? receiver : None_Receiver,
                                       parsed.parameters, nullptr, 0);
    ExecutorStart(query, 0);
    if (receiver != nullptr) {
#if PG_VERSION_NUM >= 180000
      ExecutorRun(query, ForwardScanDirection, 0);
#else
      ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
    }
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
  });
}

class Receiver : public DestReceiver {
 public:
  Receiver(Call& call, const TableExpr& table, RowSink& sink, bool takes_packs)
      : DestReceiver{takes_packs ? receive<&Receiver::take_pack> : receive<&Receiver::take_row>,
                     [](DestReceiver*, int, TupleDesc) {}, [](DestReceiver*) {},
                     [](DestReceiver*) {}, DestTuplestore},
        call_(call),
        sink_(sink),
        estimated_rows_(table.estimated_rows()),
        unpacked_(table.columns().size()) {
    for (const Column& column : table.columns()) storages_.push_back(column.type.storage);
  }

  uint64_t rows() const { return rows_; }

 private:
  template <void (Receiver::*kTake)(const TupleTableSlot&)>
  static bool receive(TupleTableSlot* slot, DestReceiver* receiver) {
    slot_getallattrs(slot);
    entry_point([&] { (static_cast<Receiver*>(receiver)->*kTake)(*slot); });
    return true;
  }

  void decode(const Datum* values, const bool* nulls) {
    sink_.row(values, nulls);
    per_row_.reset();
  }

  void take_row(const TupleTableSlot& slot) {
    const InContext in_row(per_row_);
    decode(slot.tts_values, slot.tts_isnull);
    if (++rows_ % 256 == 0 || rows_ < 256) report_progress();
  }

  void take_pack(const TupleTableSlot& slot) {
    // A very short pack may have lost its alignment on the way.
    const auto* pack = reinterpret_cast<const PackHeader*>(DatumGetPointer(slot.tts_values[0]));
    if (VARATT_IS_SHORT(pack)) {
      realigned_.clear();
      kTextStorage.append_image(realigned_, varlena_bytes(slot.tts_values[0]));
      pack = reinterpret_cast<const PackHeader*>(realigned_.data());
    }
    const InContext in_row(per_row_);
    rows_ += unpack_rows(*pack, storages_, unpacked_.data(),
                         [this](const Datum* values, const bool* nulls) { decode(values, nulls); });
    report_progress();
  }

  void report_progress() {
    call_.set_progress(std::min(0.99, static_cast<double>(rows_) / (estimated_rows_ + 1)));
    call_.check();
  }

  Call& call_;
  RowSink& sink_;
  double estimated_rows_;
  Scratch per_row_;
  std::vector<Storage> storages_;
  std::vector<Datum> unpacked_;
  Buffer<char> realigned_;
  uint64_t rows_ = 0;
};

}  // namespace

uint64_t read_rows(Call& call, const TableExpr& table, RowSink& sink,
                   const RowFilterRecipe* filter) {
  PlannedStmt* packing = packing_plan(table.plan(), filter);
  Receiver receiver(call, table, sink, packing != nullptr);
  execute(table, packing != nullptr ? packing : table.plan(), &receiver);
  return receiver.rows();
}

void check_readable(const TableExpr& table) { execute(table, table.plan(), nullptr); }

}  // namespace pgp::pg
