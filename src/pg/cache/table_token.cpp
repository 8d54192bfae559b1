#include "pg/cache/table_token.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "core/base/error.h"
#include "core/memory/buffer.h"
#include "pg/base/guard.h"

extern "C" {
#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "storage/bufmgr.h"
}

namespace pgp::pg {
namespace {

constexpr size_t kMapWordsPerPage = (BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) / sizeof(uint64_t);
constexpr size_t kBlocksPerMapWord = 64 / BITS_PER_HEAPBLOCK;
constexpr size_t kBlocksPerMapPage = kMapWordsPerPage * kBlocksPerMapWord;
constexpr uint64_t kAllVisibleBits = 0x5555'5555'5555'5555;
static_assert(BITS_PER_HEAPBLOCK == 2 && VISIBILITYMAP_ALL_VISIBLE == 1 &&
              std::endian::native == std::endian::little);

struct MapPage {
  XLogRecPtr lsn = InvalidXLogRecPtr;
  std::array<uint64_t, kMapWordsPerPage> words{};
};

// Neighbouring visible tuples that one command wrote. A bulk load leaves one run on each page.
struct Run {
  uint32_t first;  // the offset, and a flag for a combined command id
  uint32_t length;
  TransactionId writer;
  CommandId command;
};

struct PageRuns {
  bool was_marked = false;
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

bool is_new(Relation table) {
  return table->rd_createSubid != InvalidSubTransactionId || has_new_file(table);
}

// Without WAL the map's pages have no log position, and COPY FREEZE into a file of this transaction
// sets bits for rows that are not visible to all.
bool can_trust_map(Relation table) { return RelationIsPermanent(table) && !is_new(table); }

void read_map_page(Relation table, BlockNumber first_block, MapPage& map) {
  ::Buffer buffer = InvalidBuffer;
  visibilitymap_get_status(table, first_block, &buffer);
  if (buffer == InvalidBuffer) return;
  // The bits and their log position must be seen together.
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  map.lsn = BufferGetLSNAtomic(buffer);
  std::memcpy(map.words.data(), PageGetContents(BufferGetPage(buffer)), sizeof(map.words));
  UnlockReleaseBuffer(buffer);
}

// From version 19 a scan marks the pages that it finds all-visible, and so would outdate the token
// of its own rows. This does the same beforehand, and returns whether it has marked the page.
bool mark_as_a_scan_would([[maybe_unused]] Relation table, [[maybe_unused]] ::Buffer buffer) {
#if PG_VERSION_NUM >= 190000
  if (!can_trust_map(table)) return false;
  ::Buffer map = InvalidBuffer;
  heap_page_prune_opt(table, buffer, &map, true);
  if (map == InvalidBuffer) return false;
  const bool is_marked = VM_ALL_VISIBLE(table, BufferGetBlockNumber(buffer), &map);
  ReleaseBuffer(map);
  return is_marked;
#else
  return false;
#endif
}

void read_runs(Relation table, BlockNumber block, BufferAccessStrategy strategy, PageRuns& found) {
  constexpr uint32_t kCombinedCommand = 1 << 16;
  const ::Buffer buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
  found.was_marked = mark_as_a_scan_would(table, buffer);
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
  TokenWriter(Call& call, FunctionRef<bool(double)> may_read) : call_(call), may_read_(may_read) {}

  // Adds one table to the token. Returns false if too many of its pages would have to be read.
  bool add(Relation table) {
    if (!RELKIND_HAS_STORAGE(table->rd_rel->relkind)) return true;
    BlockNumber blocks = 0;
    guarded([&] {
      blocks = RelationGetNumberOfBlocks(table);
      // A new file may be emptied in place and filled again by the same transaction.
      hasher_.add(RelationGetRelid(table), table->rd_rel->reltablespace, file_of(table), blocks,
                  is_new(table));
    });
    pages_ += static_cast<double>(blocks) / kBlocksPerMapPage;
    Buffer<BlockNumber> unsettled;
    for (size_t first = 0; first < blocks; first += kBlocksPerMapPage) {
      call_.check();
      add_map_page(table, first, std::min(kBlocksPerMapPage, blocks - first), unsettled);
      if (!may_read_(pages_ + static_cast<double>(unsettled.size()))) return false;
    }
    pages_ += static_cast<double>(unsettled.size());
    add_pages(table, unsettled);
    return true;
  }

  bool has_marked_pages() const { return has_marked_pages_; }
  Digest digest() const {
    return guarded([&] { return hasher_.digest(); });
  }

 private:
  void add_map_page(Relation table, BlockNumber first, size_t count,
                    Buffer<BlockNumber>& unsettled) {
    MapPage map;
    guarded([&] {
      if (can_trust_map(table)) read_map_page(table, first, map);
      hasher_.add(map.lsn);
    });
    for (size_t word = 0; word < ceil_div(count, kBlocksPerMapWord); ++word) {
      for (uint64_t unset = ~map.words[word] & kAllVisibleBits; unset != 0; unset &= unset - 1) {
        const size_t index =
            word * kBlocksPerMapWord + std::countr_zero(unset) / BITS_PER_HEAPBLOCK;
        if (index < count) unsettled.push_back(first + index);
      }
    }
  }

  void add_pages(Relation table, std::span<const BlockNumber> blocks) {
    guarded([&] { hasher_.add(blocks.size()); });
    if (blocks.empty()) return;
    // As in a sequential scan, only a large table is kept from flooding the shared buffers.
    BufferAccessStrategy strategy = guarded([&] {
      return GetAccessStrategy(blocks.size() > static_cast<size_t>(NBuffers / 4) ? BAS_BULKREAD
                                                                                 : BAS_NORMAL);
    });
    PageRuns found;
    for (const BlockNumber block : blocks) {
      call_.check();
      guarded([&] {
        read_runs(table, block, strategy, found);
        hasher_.add(block);
        hasher_.add_text(
            {reinterpret_cast<const char*>(found.runs.data()), found.count * sizeof(Run)});
      });
      has_marked_pages_ |= found.was_marked;
    }
  }

  Call& call_;
  FunctionRef<bool(double)> may_read_;
  double pages_ = 0;
  bool has_marked_pages_ = false;
  Hasher hasher_;
};

bool add_tables(TokenWriter& writer, const List* relations) {
  for (int i = 0; i < list_length(relations); ++i) {
    Relation table =
        guarded([&] { return relation_open(list_nth_oid(relations, i), AccessShareLock); });
    bool added = false;
    std::exception_ptr failure;
    try {
      added = writer.add(table);
    } catch (const Error& error) {
      // A call may be retried in the same transaction after some errors, so the table is closed
      // before such an error goes on.
      if (error.code() != ErrorCode::kOutOfMemory) failure = std::current_exception();
    }
    guarded([&] { relation_close(table, NoLock); });
    if (failure) std::rethrow_exception(failure);
    if (!added) return false;
  }
  return true;
}

}  // namespace

std::optional<Digest> table_token(Call& call, const List* relations,
                                  FunctionRef<bool(double pages)> may_read) {
  for (bool is_first = true;; is_first = false) {
    TokenWriter writer(call, may_read);
    if (!add_tables(writer, relations)) return std::nullopt;
    // Such a token is right, but no later call would have the same one.
    if (!is_first || !writer.has_marked_pages()) return writer.digest();
  }
}

}  // namespace pgp::pg
