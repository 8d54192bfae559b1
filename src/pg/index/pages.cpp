#include "pg/index/pages.h"

extern "C" {
#include "access/generic_xlog.h"
#include "access/xloginsert.h"
#include "common/pg_prng.h"
#include "port/pg_crc32c.h"
}

namespace pgp::pg {
namespace {

constexpr const char* kReindexHint = "REINDEX it. The table is not affected.";
constexpr size_t kSpecial = BLCKSZ - sizeof(PageTrailer);

// Adds our hint to the errors that PostgreSQL itself raises for a damaged or missing page.
void add_hint(void* /*argument*/) {
  if (geterrcode() == ERRCODE_DATA_CORRUPTED) errhint("%s", kReindexHint);
}

struct MarkedMeta {
  Meta meta;
  CollationMark collations;
};

CollationMark mark_of(Page metapage) {
  const bool has_one =
      reinterpret_cast<PageHeader>(metapage)->pd_lower >= SizeOfPageHeaderData + sizeof(MarkedMeta);
  return has_one ? contents_of<MarkedMeta>(metapage).collations : 0;
}

uint32 page_checksum(Page page, BlockNumber number) {
  const auto* header = reinterpret_cast<PageHeader>(page);
  const std::array<uint64, 2> names{
      number * (uint64{1} << 32) | uint32{header->pd_lower} << 16 | header->pd_upper,
      trailer_of(page).version};
  pg_crc32c sum;
  INIT_CRC32C(sum);
  COMP_CRC32C(sum, names.data(), sizeof(names));
  COMP_CRC32C(sum, page + SizeOfPageHeaderData, header->pd_lower - SizeOfPageHeaderData);
  FIN_CRC32C(sum);
  return sum;
}

void check_page(Relation relation, Page page, BlockNumber number) {
  if (const Meta& meta = contents_of<Meta>(page);
      number == kMetaPage && meta.magic == kIndexMagic && meta.format != kIndexFormat) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("index \"%s\" has format version %u, which this pg_patterns does not know",
                   RelationGetRelationName(relation), meta.format),
            errhint("%s", kReindexHint));
  }
  const auto* header = reinterpret_cast<PageHeader>(page);
  if (header->pd_lower < SizeOfPageHeaderData || header->pd_lower > header->pd_upper ||
      header->pd_upper > kSpecial || header->pd_special != kSpecial ||
      trailer_of(page).kind != kind_of(number) ||
      trailer_of(page).checksum != page_checksum(page, number)) {
    report_damage(relation, number);
  }
}

// Neighbouring pages of rows in one group.
struct ChangedPages {
  BlockNumber first;
  BlockNumber count;
  bool is_new_group;
};

// Adds the pages' summary and the metapage to a record, and logs it. Every writer locks a page of
// rows, its summary and the metapage in that order, and so does replay. A reader locks one page at
// a time.
void finish_change(Relation relation, GenericXLogState* record, const ChangedPages& pages,
                   PageVersion version, const RowCounts& added) {
  const uint32 group = group_of(pages.first);
  const PageBuffer summary = pages.is_new_group
                                 ? lock_new_page(relation, summary_of(group))
                                 : lock_page(relation, summary_of(group), BUFFER_LOCK_EXCLUSIVE);
  Page page =
      GenericXLogRegisterBuffer(record, summary, pages.is_new_group ? GENERIC_XLOG_FULL_IMAGE : 0);
  if (pages.is_new_group) init_page(page, PageKind::kSummary);
  std::fill_n(&contents_of<Summary>(page)[pages.first - summary_of(group) - 1], pages.count,
              version);
  seal_page(page, summary_of(group), version);

  const PageBuffer metapage = lock_page(relation, kMetaPage, BUFFER_LOCK_EXCLUSIVE);
  page = GenericXLogRegisterBuffer(record, metapage, 0);
  Meta& meta = contents_of<Meta>(page);
  meta.pages = std::max(meta.pages, pages.first + pages.count);
  meta.rows += added.rows;
  meta.incomplete_rows += added.incomplete_rows;
  meta.branches[branch_of(group)] = version;
  seal_page(page, kMetaPage, version);

  GenericXLogFinish(record);
  UnlockReleaseBuffer(metapage);
  UnlockReleaseBuffer(summary);
}

}  // namespace

void report_damage(Relation relation, BlockNumber page) {
  ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
          errmsg("page %u of index \"%s\" is damaged", page, RelationGetRelationName(relation)),
          errhint("%s", kReindexHint));
  pg_unreachable();
}

PageBuffer lock_page(Relation relation, BlockNumber page, LockMode mode,
                     BufferAccessStrategy strategy) {
  ErrorContextCallback callback{error_context_stack, add_hint, nullptr};
  error_context_stack = &callback;
  const PageBuffer buffer = ReadBufferExtended(relation, MAIN_FORKNUM, page, RBM_NORMAL, strategy);
  error_context_stack = callback.previous;
  LockBuffer(buffer, mode);
  check_page(relation, BufferGetPage(buffer), page);
  return buffer;
}

PageBuffer lock_new_page(Relation relation, BlockNumber page, BufferAccessStrategy strategy) {
  const BlockNumber in_file = RelationGetNumberOfBlocks(relation);
  if (page > in_file) report_damage(relation, in_file);
  return ReadBufferExtended(relation, MAIN_FORKNUM, page < in_file ? page : P_NEW,
                            RBM_ZERO_AND_LOCK, strategy);
}

VersionedMeta read_meta(Relation relation) {
  const PageBuffer buffer = lock_page(relation, kMetaPage, BUFFER_LOCK_SHARE);
  const VersionedMeta meta{contents_of<Meta>(BufferGetPage(buffer)),
                           trailer_of(BufferGetPage(buffer)).version,
                           mark_of(BufferGetPage(buffer))};
  UnlockReleaseBuffer(buffer);
  if (meta.keys + 1 != static_cast<uint32>(IndexRelationGetNumberOfKeyAttributes(relation))) {
    report_damage(relation, kMetaPage);
  }
  return meta;
}

// The metapage keeps its version, since no copy depends on the mark.
void clear_collation_mark(Relation relation) {
  const PageBuffer buffer = lock_page(relation, kMetaPage, BUFFER_LOCK_EXCLUSIVE);
  GenericXLogState* record = GenericXLogStart(relation);
  Page page = GenericXLogRegisterBuffer(record, buffer, 0);
  contents_of<MarkedMeta>(page).collations = 0;
  seal_page(page, kMetaPage, trailer_of(page).version);
  GenericXLogFinish(record);
  UnlockReleaseBuffer(buffer);
}

std::string_view chunk_at(Page page, OffsetNumber item) {
  ItemId place = PageGetItemId(page, item);
  return {page + ItemIdGetOffset(place), ItemIdGetLength(place)};
}

uint32 checksum_of(std::string_view chunk) {
  chunk.remove_prefix(sizeof(Chunk::checksum));
  pg_crc32c sum;
  INIT_CRC32C(sum);
  COMP_CRC32C(sum, chunk.data(), chunk.size());
  FIN_CRC32C(sum);
  return sum;
}

void check_chunk(Relation relation, BlockNumber page, std::string_view chunk) {
  if (chunk.size() < sizeof(Chunk) || head_of(chunk).checksum != checksum_of(chunk)) {
    report_damage(relation, page);
  }
}

void add_chunk(Page page, std::string_view chunk) {
  if (PageAddItem(page, const_cast<char*>(chunk.data()), chunk.size(), InvalidOffsetNumber, false,
                  false) == InvalidOffsetNumber) {
    elog(ERROR, "could not add a row to a page of a patterns index");
  }
}

PageVersion new_version() { return pg_prng_uint64(&pg_global_prng_state) | 1; }

void init_page(Page page, PageKind kind) {
  PageInit(page, BLCKSZ, sizeof(PageTrailer));
  trailer_of(page).kind = kind;
  // The WAL leaves out what lies between pd_lower and pd_upper.
  if (kind == PageKind::kMeta) reinterpret_cast<PageHeader>(page)->pd_lower += sizeof(MarkedMeta);
  if (kind == PageKind::kSummary) reinterpret_cast<PageHeader>(page)->pd_lower += sizeof(Summary);
}

void init_metapage(Page page, Relation relation, CollationMark collations) {
  init_page(page, PageKind::kMeta);
  contents_of<MarkedMeta>(page).collations = collations;
  Meta& meta = contents_of<Meta>(page);
  meta.magic = kIndexMagic;
  meta.format = kIndexFormat;
  meta.keys = IndexRelationGetNumberOfKeyAttributes(relation) - 1;
  meta.pages = 1;
}

void seal_page(Page page, BlockNumber number, PageVersion version) {
  trailer_of(page).version = version;
  trailer_of(page).checksum = page_checksum(page, number);
}

void change_page(Relation relation, PageBuffer buffer, const RowCounts& added,
                 FunctionRef<void(Page)> change) {
  const BlockNumber number = BufferGetBlockNumber(buffer);
  const PageVersion version = new_version();
  GenericXLogState* record = GenericXLogStart(relation);
  Page page = GenericXLogRegisterBuffer(record, buffer, 0);
  change(page);
  seal_page(page, number, version);
  finish_change(relation, record, {number, 1, false}, version, added);
}

void write_page(Relation relation, PageBuffer buffer, Page image, PageVersion version) {
  seal_page(image, BufferGetBlockNumber(buffer), version);
  START_CRIT_SECTION();
  std::memcpy(BufferGetPage(buffer), image, BLCKSZ);
  MarkBufferDirty(buffer);
  if (RelationNeedsWAL(relation)) log_newpage_buffer(buffer, true);
  END_CRIT_SECTION();
  UnlockReleaseBuffer(buffer);
}

// Nobody reads the pages before the metapage counts them.
void append_pages(Relation relation, BlockNumber first, std::span<PGAlignedBlock> images,
                  const RowCounts& added) {
  const PageVersion version = new_version();
  BlockNumber number = first;
  for (PGAlignedBlock& image : images)
    write_page(relation, lock_new_page(relation, number++), image.data, version);
  const bool begins_group = first == summary_of(group_of(first)) + 1;
  finish_change(relation, GenericXLogStart(relation), {first, number - first, begins_group},
                version, added);
}

}  // namespace pgp::pg
