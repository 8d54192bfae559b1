#include "pg/index/row_reader.h"

namespace pgp::pg {
namespace {

uint64_t tuple_named(const ItemPointerData& tid) {
  return uint64_t{ItemPointerGetBlockNumberNoCheck(&tid)} << 16 | tid.ip_posid;
}

}  // namespace

ItemPointerData tid_of(uint64_t tuple) {
  ItemPointerData tid;
  ItemPointerSet(&tid, static_cast<BlockNumber>(tuple >> 16), static_cast<OffsetNumber>(tuple));
  return tid;
}

BufferAccessStrategy RowReader::strategy_for(const Meta& meta) {
  if (meta.pages <= static_cast<BlockNumber>(NBuffers) / 4) return nullptr;
  return guarded([] { return GetAccessStrategy(BAS_BULKREAD); });
}

PageVersion RowReader::for_each_row(BlockNumber page, BufferAccessStrategy strategy,
                                    FunctionRef<void(const StoredRow&)> visit) {
  const OffsetNumber items = guarded([&] {
    const PageBuffer buffer = lock_page(relation_, page, BUFFER_LOCK_SHARE, strategy);
    std::memcpy(page_.data, BufferGetPage(buffer), BLCKSZ);
    UnlockReleaseBuffer(buffer);
    const OffsetNumber count = PageGetMaxOffsetNumber(page_.data);
    for (OffsetNumber item = FirstOffsetNumber; item <= count; ++item) {
      check_chunk(relation_, page, chunk_at(page_.data, item));
    }
    return count;
  });
  for (OffsetNumber item = FirstOffsetNumber; item <= items; ++item) {
    const std::string_view chunk = chunk_at(page_.data, item);
    if (head_of(chunk).offset != 0) continue;
    if (const std::optional<StoredRow> row = assemble(page, item, chunk)) visit(*row);
  }
  return trailer_of(page_.data).version;
}

void RowReader::for_each_sampled_row(const Meta& meta, size_t pages,
                                     FunctionRef<bool(const StoredRow&)> take) {
  const match::Shuffle order(meta.pages);
  BufferAccessStrategy strategy = strategy_for(meta);
  for (size_t i = 0; i < meta.pages && pages > 0; ++i) {
    guarded([] { CHECK_FOR_INTERRUPTS(); });
    if (kind_of(order[i]) != PageKind::kRows) continue;
    size_t taken = 0;
    for_each_row(order[i], strategy, [&](const StoredRow& row) {
      taken += taken < kSampledOfPage && take(row) ? 1 : 0;
    });
    pages -= taken > 0 ? 1 : 0;
  }
}

std::optional<StoredRow> RowReader::fetch(BlockNumber page, RowHandle handle) {
  const auto item = static_cast<OffsetNumber>(handle);
  const std::string_view first = find_chunk(page, tuple_of(handle), 0, item);
  return first.empty() ? std::nullopt : assemble(page, item, first);
}

std::string_view RowReader::find_chunk(BlockNumber page, uint64_t tuple, uint32 offset,
                                       OffsetNumber hint) {
  return guarded([&] {
    CHECK_FOR_INTERRUPTS();
    const PageBuffer buffer = lock_page(relation_, page, BUFFER_LOCK_SHARE);
    Page contents = BufferGetPage(buffer);
    const size_t items = PageGetMaxOffsetNumber(contents);
    std::string_view found;
    for (size_t i = 0; i < items && found.empty(); ++i) {
      const std::string_view chunk = chunk_at(contents, (hint - 1 + i) % items + 1);
      // Chunks that are passed over are checked too, since a damaged tuple id would look like a
      // removal.
      check_chunk(relation_, page, chunk);
      if (tuple_named(head_of(chunk).tid) == tuple && head_of(chunk).offset == offset) {
        found = {chunk_.data, std::copy(chunk.begin(), chunk.end(), chunk_.data)};
      }
    }
    UnlockReleaseBuffer(buffer);
    return found;
  });
}

// A chunk can be missing, or be another row's, only after VACUUM has found this row dead.
std::optional<StoredRow> RowReader::assemble(BlockNumber page, OffsetNumber item,
                                             std::string_view first) {
  const Chunk head = head_of(first);
  const uint64_t tuple = tuple_named(head.tid);
  const bool has_numbers = head.is_incomplete == 0 && features_.stores_values(head.width);
  const size_t key_bytes = (IndexRelationGetNumberOfKeyAttributes(relation_) - 1) * sizeof(Key);
  const size_t bytes = key_bytes + (has_numbers ? features_.stored_bytes(head.width) : 0);
  std::string_view body = first.substr(sizeof(Chunk));
  if (head.next != InvalidBlockNumber) {
    wide_row_.clear();
    wide_row_.append(body);
    for (BlockNumber next = head.next; next != InvalidBlockNumber && wide_row_.size() < bytes;) {
      const std::string_view chunk =
          find_chunk(next, tuple, wide_row_.size() - key_bytes, FirstOffsetNumber);
      if (chunk.empty()) return std::nullopt;
      wide_row_.append(chunk.substr(sizeof(Chunk)));
      next = head_of(chunk).next;
    }
    if (wide_row_.size() != bytes) return std::nullopt;
    body = {wide_row_.data(), bytes};
  }
  if (body.size() != bytes) guarded([&] { report_damage(relation_, page); });
  return StoredRow{tuple << 16 | item,
                   head.is_incomplete != 0,
                   reinterpret_cast<const Key*>(body.data()),
                   {std::nullopt, has_numbers ? body.data() + key_bytes : nullptr, head.width}};
}

}  // namespace pgp::pg
