// The one way from a table expression's rows to the engine.
//
// A function declares the Roles of its columns. The reader runs the table's RowSource, decodes the
// rows, and sends them to the call's builder in the engine a slice at a time. If the source has
// parallel workers, each gets the Roles and does the same through a WorkerFeed, and only the rows
// that a worker declines reach the leader. The function then orders the distinct values, and sends
// its Build job (engine/jobs/build_jobs.h).
#pragma once

#include "engine/jobs/build_jobs.h"
#include "pg/call/sql_call.h"
#include "pg/reader/decoder.h"

namespace pgp::pg {

class Reader : Immovable {
 public:
  Reader(SqlCall& call, Roles roles);

  // Without `lists_keys`, the keys that only workers have met are counted and not listed.
  Decoded read(const TableExpr& table, bool lists_keys = true);
  // In place of read(), for rows that the caller finds itself: run(sink) returns how many they are.
  Decoded read(FunctionRef<uint64_t(RowSink)> run);

  // What the leader's rows have shown so far.
  const FeatureMetadata& features() const { return decoder_->decoded.features; }
  // Called with its bytes after the leader has sent a slice, which it does before closing a feed.
  std::function<void(size_t)> after_slice = [](size_t) {};

 private:
  uint64_t decode_all(FunctionRef<uint64_t(RowSink)> run);
  void send_slice();
  Decoded finish(uint64_t rows, std::span<const engine::ValueImages> added = {});

  SqlCall& call_;
  std::unique_ptr<Decoder> decoder_;
};

inline Decoded read_columns(SqlCall& call, const TableExpr& table, std::vector<ColumnRole> roles) {
  return Reader(call, Roles::of(table, std::move(roles))).read(table);
}

// For a small input that stays in the backend, as one slice. Only the rows that `admits` are
// decoded.
Decoded read_in_backend(SqlCall& call, const TableExpr& table, std::vector<ColumnRole> roles,
                        FunctionRef<bool(const Datum* values, const bool* nulls)> admits);

// A parallel worker's part in a read: it decodes its rows and sends them straight to its leader's
// builder in the engine. See engine/jobs/input_builder.h.
class WorkerFeed : Immovable {
 public:
  // What a worker needs to make a feed, as bytes that a plan can carry.
  static std::string recipe(uint64_t ticket, const Roles& roles);
  explicit WorkerFeed(std::string_view recipe);

  // Returns false for a row that the leader must get: one that the decoder declines, or any once
  // the engine takes no more.
  bool take(const Datum* values, const bool* nulls) {
    if (!link_ || !decoder_->decode(values, nulls)) return false;
    ++rows_;
    size_t bytes = decoder_->slice_bytes;
    for (const ValueNumbers& list : decoder_->lists) bytes += list.unsent_bytes();
    if (bytes >= engine::kSliceBytes) send_slice(false);
    return true;
  }
  // After the last row; perhaps more than once.
  void finish() {
    if (link_) send_slice(true);
  }

 private:
  void send_slice(bool is_last);

  uint64_t ticket_ = 0;
  std::unique_ptr<Decoder> decoder_;
  InterruptListener listener_;
  std::unique_ptr<PooledLink> link_;
  uint64_t rows_ = 0;  // in the slice
  unsigned unanswered_ = 0;
};

}  // namespace pgp::pg
