#include "pg/cache/cache_lookup.h"

#include "pg/base/settings.h"
#include "pg/scan/query_source.h"

extern "C" {
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
}

namespace pgp::pg {
namespace {

object_access_hook_type earlier_hook = nullptr;

void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void* detail) {
  if (earlier_hook != nullptr) earlier_hook(access, catalog, object, column, detail);
  if (access != OAT_DROP || column != 0 || !has_backend()) return;
  if (catalog == RelationRelationId)
    backend().engines.notify(engine::DropRelation{MyDatabaseId, object});
  if (catalog == DatabaseRelationId)
    backend().engines.notify(engine::DropRelation{object, InvalidOid});
}

// What the engine derives from an input lies on one GPU, so each GPU has inputs of its own.
std::string for_own_gpu(std::string_view layout) {
  return concat(layout, ", GPU ", device_settings().cuda_device);
}

}  // namespace

CacheLookup::CacheLookup(Call& call, Dispatcher& jobs, FmgrInfo* function, const TableExpr& table,
                         std::string_view layout, std::optional<Streaming> streaming,
                         const std::optional<EntryName>& preferred)
    : call_(call), jobs_(jobs), query_(table.query()) {
  const size_t expected_bytes = streaming ? streaming->expected_bytes : 0;
  const auto is_worth_it = [&](const Digest& key) {
    key_ = key;
    return jobs.run(engine::WouldKeep{key, expected_bytes});
  };
  if (query_ != nullptr) {
    identity_ = query_->identify(call, function, for_own_gpu(layout), Ask::kIfCostly, is_worth_it);
  }
  if (!identity_) {
    if (table.is_main()) jobs.queue(engine::NoteNewInput{});
    return;
  }
  key_ = identity_->key;
  ReadIdentity wanted = *identity_;
  if (preferred && preferred->key == wanted.key) {
    wanted.version = preferred->version;
    // An input of this size is never kept, so a miss begins no read.
    opened_ = jobs.run(engine::Open{wanted, SIZE_MAX});
  }
  if (!opened_.input) {
    wanted = *identity_;
    opened_ =
        jobs.run(engine::Open{wanted, expected_bytes, streaming.has_value(), table.is_main()});
  }
  if (!opened_.input) return;
  entry_ = {wanted.key, wanted.version};
  query_->audit_kept_read();
}

bool CacheLookup::would_keep(size_t input_bytes, size_t metadata_bytes) const {
  // The metadata is copied on its way, which must not be what makes the call fail.
  return identity_ && opened_.allowance > 0 &&
         input_bytes + metadata_bytes <= cache_size_setting() &&
         metadata_bytes <= call_.available_for(workspace::kKeptRows) &&
         query_->still_holds(*identity_);
}

void CacheLookup::keep(engine::InputId input, uint64_t rows, Buffer<std::byte> metadata) {
  if (!identity_) return;
  jobs_.run(
      engine::Keep{input, *identity_, query_->origin(identity_->scope, rows), std::move(metadata)});
  entry_ = {identity_->key, identity_->version};
}

void CacheLookup::note_size(size_t bytes) {
  if (key_) jobs_.run(engine::NoteSize{*key_, bytes});
}

bool is_in_cache(Call& call, Dispatcher& jobs, FmgrInfo* function, const TableExpr& table,
                 std::string_view layout) {
  const std::optional<ReadIdentity> identity =
      table.query()->identify(call, function, for_own_gpu(layout), Ask::kAlways,
                              [&](const Digest& key) { return jobs.run(engine::HasKey{key}); });
  if (!identity) return false;
  return jobs.run(engine::EvictIfStale{*identity});
}

void watch_for_drops() { earlier_hook = std::exchange(object_access_hook, on_object_access); }

}  // namespace pgp::pg
