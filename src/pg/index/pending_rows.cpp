#include "pg/index/pending_rows.h"

#include "pg/index/insert.h"

extern "C" {
#include "tcop/utility.h"
}

namespace pgp::pg {
namespace {

constexpr size_t kMostBytes = 128 * kKiB;
constexpr size_t kMostRows = kMostBytes / sizeof(Chunk);

// It lies in TopTransactionContext.
struct Batch {
  Oid index = InvalidOid;
  SubTransactionId inserted_by = InvalidSubTransactionId;
  size_t size = 0;
  size_t rows = 0;
  size_t written_rows = 0;  // some, if an error has interrupted the writing
  std::array<std::string_view, kMostRows> chunks;
  alignas(MAXIMUM_ALIGNOF) std::array<char, kMostBytes> bytes;

  void clear() { size = rows = written_rows = 0; }
};

// Enough for the indexes of a table, or for a few partitions.
std::array<Batch*, 8> batches{};
size_t next_to_reuse = 0;

void write_batch(Batch& batch) {
  if (batch.rows == 0) return;
  // Logical replication may drop or empty a table without a utility statement.
  if (Relation index = try_relation_open(batch.index, RowExclusiveLock)) {
    while (batch.written_rows < batch.rows) {
      CHECK_FOR_INTERRUPTS();
      const auto left = std::span(batch.chunks).first(batch.rows).subspan(batch.written_rows);
      batch.written_rows += put_chunks(index, left).count;
    }
    check_for_missed_rows(index);
    relation_close(index, NoLock);
  }
  batch.clear();
}

void write_all() {
  // After an error, only the subtransaction's own rows are dropped; the others wait for its end.
  if (batches[0] == nullptr || !IsTransactionState()) return;
  for (Batch* batch : batches) {
    if (batch != nullptr) write_batch(*batch);
  }
}

void on_transaction(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) return write_all();
  batches = {};
}

// VACUUM may give the places of aborted rows to others, which the index must not then name.
void on_subtransaction(SubXactEvent event, SubTransactionId own, SubTransactionId /*parent*/,
                       void* /*argument*/) {
  for (Batch* batch : batches) {
    if (event == SUBXACT_EVENT_ABORT_SUB && batch != nullptr && batch->inserted_by >= own)
      batch->clear();
  }
}

void watch_statements() {
  static const ExecutorStart_hook_type next_start =
      ExecutorStart_hook != nullptr ? ExecutorStart_hook : standard_ExecutorStart;
  static const ExecutorFinish_hook_type next_finish =
      ExecutorFinish_hook != nullptr ? ExecutorFinish_hook : standard_ExecutorFinish;
  static const ProcessUtility_hook_type next_utility =
      ProcessUtility_hook != nullptr ? ProcessUtility_hook : standard_ProcessUtility;
  RegisterXactCallback(on_transaction, nullptr);
  RegisterSubXactCallback(on_subtransaction, nullptr);
  ExecutorStart_hook = [](QueryDesc* statement, int flags) {
    write_all();
    next_start(statement, flags);
  };
  ExecutorFinish_hook = [](QueryDesc* statement) {
    write_all();
    next_finish(statement);
  };
  ProcessUtility_hook = [](auto... arguments) {
    write_all();
    next_utility(arguments...);
    write_all();
  };
}

Batch& batch_for(Oid index) {
  for (Batch*& batch : batches) {
    if (batch == nullptr)
      batch = new (MemoryContextAlloc(TopTransactionContext, sizeof(Batch))) Batch;
    if (batch->index == index || batch->rows == 0) return *batch;
  }
  return *batches[next_to_reuse++ % batches.size()];
}

}  // namespace

void add_pending_row(Relation index, std::string_view chunk) {
  static bool is_watching = false;
  if (!std::exchange(is_watching, true)) watch_statements();
  Batch& batch = batch_for(RelationGetRelid(index));
  if (batch.index != RelationGetRelid(index) || batch.inserted_by != GetCurrentSubTransactionId() ||
      batch.size + chunk.size() > kMostBytes) {
    write_batch(batch);
    batch.index = RelationGetRelid(index);
    batch.inserted_by = GetCurrentSubTransactionId();
  }
  char* place = &batch.bytes[batch.size];
  batch.chunks[batch.rows++] = {place, chunk.copy(place, chunk.size())};
  batch.size += MAXALIGN(chunk.size());
}

void drop_pending_rows(Oid index) {
  for (Batch* batch : batches) {
    if (batch != nullptr && batch->index == index) batch->clear();
  }
}

}  // namespace pgp::pg
