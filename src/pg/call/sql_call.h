// The path that every function takes: arguments, read, compute, rows out.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "pg/cache/cache_lookup.h"
#include "pg/call/arguments.h"
#include "pg/call/backend_call.h"
#include "pg/call/result_set.h"
#include "pg/query/table_expr.h"
#include "pg/scan/row_tally.h"

// Defines the C function pgp_<name>, which SQL calls as `declaration` describes. The body sees
// `SqlCall& call` and `arguments`, and may throw. Until the body asks for call.results(), it may be
// aborted and retried.
#define PGP_FUNCTION(name, declaration)                                             \
  [[maybe_unused]] static const bool declared_##name =                              \
      declare_function("pgp_" #name, declaration);                                  \
  static void run_##name(SqlCall& call, const Arguments& arguments);                \
  PGP_EXPORT(pgp_##name) { return SqlCall::run(fcinfo, "pgp_" #name, run_##name); } \
  static void run_##name(SqlCall& call, [[maybe_unused]] const Arguments& arguments)

namespace pgp::pg {

// An input that a call's jobs can name, and the plain data about the input that a backend needs.
template <class Metadata>
struct Loaded : Metadata {
  engine::Built input{};
  // If not, some rows were searched and dropped, and `input.bytes` is what all would have taken.
  bool is_whole = true;
  std::shared_ptr<const engine::Blob> storage{};  // of the metadata, if that comes from the cache
};

class SqlCall : public BackendCall {
 public:
  static Datum run(FunctionCallInfo fcinfo, std::string_view symbol,
                   void (*body)(SqlCall&, const Arguments&));

  const Arguments& arguments() const { return arguments_; }
  // No job may follow.
  ResultSet& results();

  // Like RowSource::run(), and counts the rows. Functions read through a Reader, which calls this.
  uint64_t read(const TableExpr& table, RowSink sink, std::string_view feed = {});

  // The table's decoded rows, from the cache or else from decode(lookup), which reads them.
  // `layout` names the kind of input and every option that changes what decode() makes.
  template <class Metadata, class Decode>
  Loaded<Metadata> load(const TableExpr& table, std::string_view layout, const Decode& decode,
                        std::optional<Streaming> streaming = std::nullopt) {
    const Timer timer = time_reading();
    CacheLookup lookup(*this, jobs(), fcinfo_->flinfo, table, layout, streaming, entry_);
    const engine::Open::Result& opened = lookup.opened();
    if (table.is_main()) cached_ = opened.input.has_value();
    Loaded<Metadata> loaded;
    Metadata& metadata = loaded;
    RowTally tally;
    if (opened.input) {
      engine::BlobReader(*opened.metadata).get(tally, metadata, loaded.input);
      loaded.input.id = *opened.input;
      loaded.storage = opened.metadata;
    } else {
      std::swap(tally, tally_);
      loaded = decode(std::as_const(lookup));
      std::swap(tally, tally_);
      if (loaded.is_whole) {
        lookup.keep(loaded.input, tally.rows,
                    [&](auto& writer) { writer.put(tally, metadata, loaded.input); });
      } else {
        lookup.note_size(loaded.input.bytes);
      }
    }
    tally_.add(tally);
    entry_ = lookup.entry();
    return loaded;
  }

  // The cache entry that holds what load() gave last.
  const std::optional<EntryName>& entry() const { return entry_; }
  // Has the next load() give an earlier call's entry, if the cache still holds that.
  void prefer_entry(const EntryName& entry) { entry_ = entry; }

  // Whether load() would find the rows in the cache. For a call that need not read them otherwise.
  bool has_cached(const TableExpr& table, std::string_view layout) {
    const Timer timer = time_reading();
    return is_in_cache(*this, jobs(), fcinfo_->flinfo, table, layout);
  }

  // For rows that did not come through read(), and for those that a decoder has left out.
  void count_rows(uint64_t rows, const RowTally& left_out = {});

  // For rows that are left out after the read. `reason` completes "rows with ...".
  void skip_rows(std::string_view reason, uint64_t count) { tally_.skip(reason, count); }

  // Sent once, when the call has succeeded.
  void remark(Remark remark) { tally_.remark(std::move(remark)); }

  uint64_t rows_skipped() const { return tally_.skipped(); }

  // For a function that is no search.
  void leave_no_report() { leaves_report_ = false; }

 private:
  SqlCall(FunctionCallInfo fcinfo, const Arguments& arguments, Attempts& attempts);

  std::optional<RunReport> finish();

  FunctionCallInfo fcinfo_;
  Attempts& attempts_;
  const Arguments& arguments_;
  std::optional<ResultSet> results_;
  RowTally tally_;
  std::optional<EntryName> entry_;
  bool cached_ = false;
  bool leaves_report_ = true;
};

}  // namespace pgp::pg
