// One call's dealings with the cache, for one table expression.
#pragma once

#include <optional>
#include <string_view>

#include "engine/jobs/cache_jobs.h"
#include "pg/engine/dispatcher.h"
#include "pg/query/digest.h"
#include "pg/query/table_expr.h"

namespace pgp::pg {

// For a function that can do without having all rows at once.
struct Streaming {
  size_t expected_bytes = 0;
};

// Names one read of one state of the tables. See ReadIdentity.
struct EntryName {
  Digest key;
  Digest version;

  bool operator==(const EntryName&) const = default;
};

class CacheLookup {
 public:
  // Looks for an earlier read that a fresh one could not differ from, and that the caller may
  // repeat. See QuerySource::identify() for the arguments. If the entry `preferred` is of the same
  // expression and still there, it is opened even though the tables may have changed.
  CacheLookup(Call& call, Dispatcher& jobs, FmgrInfo* function, const TableExpr& table,
              std::string_view layout, std::optional<Streaming> streaming,
              const std::optional<EntryName>& preferred);

  const engine::Open::Result& opened() const { return opened_; }
  // The entry that was opened or kept.
  const std::optional<EntryName>& entry() const { return entry_; }

  // After a read, one of these two. write(writer) gives what a backend needs beside the input.
  template <class Write>
  void keep(const engine::Built& input, uint64_t rows, const Write& write) {
    engine::BlobMeter meter;
    write(meter);
    if (!would_keep(input.bytes, meter.bytes())) return note_size(input.bytes + meter.bytes());
    const auto check = [&] { call_.check(); };
    engine::BlobWriter writer(check, meter.bytes());
    write(writer);
    keep(input.id, rows, writer.finish());
  }
  void note_size(size_t bytes);

 private:
  bool would_keep(size_t input_bytes, size_t metadata_bytes) const;
  void keep(engine::InputId input, uint64_t rows, Buffer<std::byte> metadata);

  Call& call_;
  Dispatcher& jobs_;
  const QuerySource* query_;   // null for other sources, whose rows are never kept
  std::optional<Digest> key_;  // empty if nothing may be kept
  std::optional<engine::ReadIdentity> identity_;  // also empty if that is not worth its cost
  engine::Open::Result opened_;
  std::optional<EntryName> entry_;
};

// Whether a CacheLookup would find an input. It takes no token unless there is an entry to check.
bool is_in_cache(Call& call, Dispatcher& jobs, FmgrInfo* function, const TableExpr& table,
                 std::string_view layout);

// From now on, dropping a table frees what was read from it.
void watch_for_drops();

}  // namespace pgp::pg
