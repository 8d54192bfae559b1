#include "pg/scan/query_source.h"

#include <algorithm>
#include <vector>

#include "engine/client/link.h"
#include "pg/base/scratch.h"
#include "pg/query/statement.h"
#include "pg/scan/packing_node.h"
#include "pg/scan/recording.h"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace pgp::pg {
namespace {

// Passes a plan's rows, or those in its packs, to a sink.
class Unpacker {
 public:
  Unpacker(Call& call, const RowSource& source, RowSink sink, const Packing& packing,
           Recording* recording)
      : call_(call),
        sink_(sink),
        packing_(packing),
        recording_(recording),
        estimated_rows_(source.estimated_rows()),
        unpacked_(source.columns().size()) {
    for (const Column& column : source.columns()) storages_.push_back(column.type.storage);
  }

  bool take(const Datum* values, const bool* nulls) {
    if (packing_.is_running()) {
      take_pack(values[0]);
    } else {
      decode(values, nulls);
      if (++rows_ % 256 == 0 || rows_ < 256) check_in();
    }
    return !start_over_ || recording_ != nullptr;
  }

  uint64_t finish() const {
    if (start_over_) std::rethrow_exception(start_over_);
    return rows_;
  }

 private:
  void decode(const Datum* values, const bool* nulls) {
    if (recording_ != nullptr) recording_->add(values, nulls);
    try {
      if (!start_over_) sink_(values, nulls);
    } catch (const engine::StartOver&) {
      start_over_ = std::current_exception();
    }
  }

  void take_pack(Datum bytes) {
    // A very short pack may have lost its alignment on the way.
    const auto* pack =
        guarded([&] { return reinterpret_cast<PackHeader*>(PG_DETOAST_DATUM(bytes)); });
    packing_.count_as_rows(pack->rows_seen);
    rows_ += unpack_rows(*pack, storages_, unpacked_.data(),
                         [this](const Datum* values, const bool* nulls) { decode(values, nulls); });
    check_in();
  }

  void check_in() {
    call_.set_progress(std::min(0.99, static_cast<double>(rows_) / (estimated_rows_ + 1)));
    call_.check();
  }

  Call& call_;
  RowSink sink_;
  const Packing& packing_;
  Recording* recording_;
  double estimated_rows_;
  std::vector<Storage> storages_;
  std::vector<Datum> unpacked_;
  uint64_t rows_ = 0;
  std::exception_ptr start_over_;
};

}  // namespace

QuerySource::QuerySource(const QueryText& written) : text_(written), query_(text_) {
  for (const TargetEntry* target : members_of<TargetEntry>(query_->query()->targetList)) {
    if (target->resjunk) continue;
    const auto* expression = as_node(target->expr);
    columns_.push_back({target->resname != nullptr ? target->resname : "",
                        ValueType::of(guarded([&] { return exprType(expression); }),
                                      guarded([&] { return exprCollation(expression); }))});
  }
}

const std::optional<Digest>& QuerySource::stable_values() const {
  if (!std::exchange(has_stable_values_, true)) {
    stable_values_ =
        StableValues(query_->dependencies().stable_expressions, CurrentMemoryContext).digest();
  }
  return stable_values_;
}

double QuerySource::estimated_rows() const { return plan()->planTree->plan_rows; }

bool QuerySource::has_workers() const { return can_pack(plan()); }

engine::Origin QuerySource::origin(Scope scope, uint64_t rows) const {
  constexpr int kLongestText = 1024;
  const std::string_view text = text_.text;
  const int length = pg_mbcliplen(text.data(), static_cast<int>(text.size()), kLongestText);
  engine::Origin origin{MyDatabaseId, GetUserId(), {}, std::string(text.substr(0, length)), rows};
  if (scope == Scope::kStatement) return origin;
  origin.path = DatabasePath;
  for (const ListCell relation : cells_of(query_->plan_dependencies().relations)) {
    origin.relations.push_back(relation.oid_value);
  }
  return origin;
}

uint64_t QuerySource::run(Call& call, RowSink sink, std::string_view feed,
                          Recording* recording) const {
  Packing packing(plan(), feed);
  Unpacker unpacker(call, *this, sink, packing, recording);
  const auto take = [&](const Datum* row, const bool* nulls) { return unpacker.take(row, nulls); };
  RowReceiver receiver(take);
  const StableValues& values = query_->values();
  // SPI plans again if a definition has just changed.
  const Planning steered = query_->planning();
  guarded([&] {
    // Read-only means the caller's snapshot. Running to the end in one go, with no cursor, keeps a
    // parallel plan parallel.
    SPIExecuteOptions options{};
    options.read_only = true;
    options.dest = &receiver;
    if (steered.hoisted != NIL) options.params = values.parameters();
    // Any limit keeps the plan from starting workers.
    if (!values.is_complete()) options.tcount = UINT64_MAX;
    SPI_connect();
    const int result = SPI_execute_plan_extended(query_->spi_plan(), &options);
    if (result != SPI_OK_SELECT) elog(ERROR, "SPI failed: %s", SPI_result_code_string(result));
    SPI_finish();
  });
  return unpacker.finish();
}

}  // namespace pgp::pg
