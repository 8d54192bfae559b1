#include "pg/call/attempts.h"

#include "pg/base/scratch.h"
#include "pg/base/settings.h"

namespace pgp::pg {
namespace {

constexpr unsigned kMostRetries = 8;
// A small call that is aborted so often queues as a large one does.
constexpr unsigned kMostQuickRetries = 4;

// Our functions are declared STABLE, so a query that calls one hides that one's volatile
// expression.
uint64_t volatile_reads = 0;

}  // namespace

void Attempts::prepare_next(const engine::StartOver& why) {
  if (!why.has_lost_engine) {
    if (has_unrecorded_effects_ || ++retry_.retries > kMostRetries) throw Error(why);
    retry_.waits_for_turn |= why.waits_for_turn || retry_.retries > kMostQuickRetries;
    Dispatcher::abandon_all(why);
    return;
  }
  // At a shutdown, the engine ends together with the backends.
  guarded([] { CHECK_FOR_INTERRUPTS(); });
  if (has_unrecorded_effects_ || std::exchange(retry_.has_lost_engine, true) ||
      device_settings().device == engine::DeviceSetting::kGpu) {
    throw Error(why);
  }
  report_warning(concat(why.what(), "; the call starts over"), "The server's log says why.");
}

uint64_t Attempts::read(Call& call, const TableExpr& table, RowSink sink, std::string_view feed) {
  if (const auto recorded = recordings_.find(table.argument()); recorded != recordings_.end()) {
    recorded->second.replay(call, sink);
    return recorded->second.rows();
  }
  const uint64_t before = volatile_reads;
  if (table.source().is_volatile()) {
    ++volatile_reads;
    Recording& recording = [&]() -> Recording& {
      const InContext lasting(context_);
      return recordings_.try_emplace(table.argument(), table.columns()).first->second;
    }();
    return table.source().run(call, sink, feed, &recording);
  }
  const auto note_effects = [&] { has_unrecorded_effects_ |= volatile_reads != before; };
  try {
    const uint64_t rows = table.source().run(call, sink, feed, nullptr);
    note_effects();
    return rows;
  } catch (const engine::StartOver&) {
    note_effects();
    throw;
  }
}

}  // namespace pgp::pg
