#include "pg/cache/table_token.h"

#include <array>
#include <cstring>
#include <vector>

#include "core/base/error.h"
#include "pg/base/guard.h"

extern "C" {
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/visibilitymap.h"
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace pgp::pg {
namespace {

constexpr size_t kMapBytesPerPage = BLCKSZ - MAXALIGN(SizeOfPageHeaderData);
constexpr size_t kBlocksPerMapByte = 8 / BITS_PER_HEAPBLOCK;
constexpr size_t kBlocksPerMapPage = kMapBytesPerPage * kBlocksPerMapByte;

struct MapPage {
  bool is_all_visible(size_t index) const {
    const unsigned shift = index % kBlocksPerMapByte * BITS_PER_HEAPBLOCK;
    return (bits[index / kBlocksPerMapByte] >> shift & VISIBILITYMAP_ALL_VISIBLE) != 0;
  }

  XLogRecPtr lsn = InvalidXLogRecPtr;
  std::array<uint8, kMapBytesPerPage> bits{};
};

// Neighbouring visible tuples that one command wrote. A bulk load leaves one run on each page.
struct Run {
  uint32_t first;  // the offset, and a flag for a combined command id
  uint32_t length;
  TransactionId writer;
  CommandId command;
};

struct PageRuns {
  uint32_t count = 0;
  std::array<Run, MaxHeapTuplesPerPage> runs;
};

#if PG_VERSION_NUM >= 160000
Oid file_of(Relation table) { return table->rd_locator.relNumber; }
bool has_new_file(Relation table) {
  return table->rd_firstRelfilelocatorSubid != InvalidSubTransactionId;
}
#else
Oid file_of(Relation table) { return table->rd_node.relNode; }
bool has_new_file(Relation table) {
  return table->rd_firstRelfilenodeSubid != InvalidSubTransactionId;
}
#endif

// Without WAL the map's pages have no log position, and COPY FREEZE into a file of this transaction
// sets bits for rows that are not visible to all.
bool can_trust_map(Relation table) {
  return RelationIsPermanent(table) && table->rd_createSubid == InvalidSubTransactionId &&
         !has_new_file(table);
}

void read_map_page(Relation table, BlockNumber first_block, MapPage& map) {
  ::Buffer buffer = InvalidBuffer;
  visibilitymap_get_status(table, first_block, &buffer);
  if (buffer == InvalidBuffer) return;
  // The bits and their log position must be seen together.
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  map.lsn = BufferGetLSNAtomic(buffer);
  std::memcpy(map.bits.data(), PageGetContents(BufferGetPage(buffer)), map.bits.size());
  UnlockReleaseBuffer(buffer);
}

void read_runs(Relation table, BlockNumber block, BufferAccessStrategy strategy, PageRuns& found) {
  constexpr uint32_t kCombinedCommand = 1 << 16;
  const ::Buffer buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer);
  Snapshot snapshot = GetActiveSnapshot();
  found.count = 0;
  const OffsetNumber last = PageGetMaxOffsetNumber(page);
  for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset) {
    ItemId item = PageGetItemId(page, offset);
    if (!ItemIdIsNormal(item)) continue;
    HeapTupleData tuple{ItemIdGetLength(item),
                        {},
                        RelationGetRelid(table),
                        reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item))};
    ItemPointerSet(&tuple.t_self, block, offset);
    if (!HeapTupleSatisfiesVisibility(&tuple, snapshot, buffer)) continue;
    const Run run{offset | ((tuple.t_data->t_infomask & HEAP_COMBOCID) != 0 ? kCombinedCommand : 0),
                  1, HeapTupleHeaderGetRawXmin(tuple.t_data),
                  HeapTupleHeaderGetRawCommandId(tuple.t_data)};
    Run* before = found.count > 0 ? &found.runs[found.count - 1] : nullptr;
    if (before != nullptr && before->first + before->length == run.first &&
        before->writer == run.writer && before->command == run.command) {
      ++before->length;
    } else if (found.count < found.runs.size()) {
      found.runs[found.count++] = run;
    }
  }
  UnlockReleaseBuffer(buffer);
}

class TokenWriter {
 public:
  TokenWriter(Call& call, double most_pages) : call_(call), pages_left_(most_pages) {}

  // Returns false if the table cannot have a token.
  bool add(Relation table) {
    if (!RELKIND_HAS_STORAGE(table->rd_rel->relkind)) return true;
    if (table->rd_rel->relam != HEAP_TABLE_AM_OID) return false;
    const BlockNumber blocks = guarded([&] { return RelationGetNumberOfBlocks(table); });
    pages_left_ -= static_cast<double>(blocks) / kBlocksPerMapPage;
    if (pages_left_ < 0) return false;
    add_words({RelationGetRelid(table), file_of(table), blocks});
    Buffer<BlockNumber> unsettled;
    for (size_t first = 0; first < blocks; first += kBlocksPerMapPage) {
      call_.check();
      add_map_page(table, first, std::min(kBlocksPerMapPage, blocks - first), unsettled);
      if (static_cast<double>(unsettled.size()) > pages_left_) return false;
    }
    pages_left_ -= static_cast<double>(unsettled.size());
    add_pages(table, unsettled);
    return true;
  }

  TableToken take() { return std::move(token_); }

 private:
  void add_words(std::initializer_list<uint32_t> words) { token_.append(words); }

  void add_map_page(Relation table, BlockNumber first, size_t count,
                    Buffer<BlockNumber>& unsettled) {
    MapPage map;
    if (can_trust_map(table)) guarded([&] { read_map_page(table, first, map); });
    add_words({static_cast<uint32_t>(map.lsn), static_cast<uint32_t>(map.lsn >> 32)});
    for (size_t i = 0; i < count; ++i) {
      if (!map.is_all_visible(i)) unsettled.push_back(first + i);
    }
  }

  void add_pages(Relation table, std::span<const BlockNumber> blocks) {
    add_words({static_cast<uint32_t>(blocks.size())});
    if (blocks.empty()) return;
    // As in a sequential scan, only a large table is kept from flooding the shared buffers.
    BufferAccessStrategy strategy = guarded([&] {
      return GetAccessStrategy(blocks.size() > static_cast<size_t>(NBuffers / 4) ? BAS_BULKREAD
                                                                                 : BAS_NORMAL);
    });
    PageRuns found;
    for (const BlockNumber block : blocks) {
      call_.check();
      guarded([&] { read_runs(table, block, strategy, found); });
      add_words({block, found.count});
      for (const Run& run : std::span(found.runs).first(found.count)) {
        add_words({run.first, run.length, run.writer, run.command});
      }
    }
  }

  Call& call_;
  double pages_left_;
  TableToken token_;
};

}  // namespace

std::optional<TableToken> table_token(Call& call, std::span<const Oid> relations,
                                      double most_pages) {
  TokenWriter writer(call, most_pages);
  for (const Oid relation : relations) {
    Relation table = guarded([&] { return relation_open(relation, AccessShareLock); });
    bool added = false;
    try {
      added = writer.add(table);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kOutOfMemory) throw;
    }
    guarded([&] { relation_close(table, NoLock); });
    if (!added) return std::nullopt;
  }
  return writer.take();
}

}  // namespace pgp::pg
