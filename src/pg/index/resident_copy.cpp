#include "pg/index/resident_copy.h"

#include <map>

#include "pg/base/settings.h"
#include "pg/call/arguments.h"
#include "pg/query/digest.h"

namespace pgp::pg {
namespace {

using engine::SearchIndex;
using index::PageRows;

// A copy is fitted to a sample of the index. It is made again when the index has grown or shrunk so
// many times, and when its rows have drifted.
constexpr size_t kMostGrowth = 4;
constexpr size_t kLeastRowsToShrink = 1024;
// A new sample is looked at each time that so many of the rows have changed.
constexpr size_t kChangesBetweenSamples = 8;  // one in
constexpr size_t kSamplePages = 64;
constexpr size_t kSampleBytes = 2 * kMiB;

// The versions tell any two states of a file apart, so the name need only say which file it is.
// Each GPU has copies of its own.
engine::ReadIdentity identity_of(Relation relation, const index::CopyShape& shape) {
#if PG_VERSION_NUM >= 160000
  const auto file = relation->rd_locator;
#else
  const auto file = relation->rd_node;
#endif
  return guarded([&] {
    return engine::ReadIdentity{digest_of(kIndexMagic, MyDatabaseId, RelationGetRelid(relation),
                                          shape.metric, std::bit_cast<uint64_t>(shape.smoothing),
                                          shape.width, device_settings().cuda_device),
                                digest_of(file, relation->rd_backend, shape.is_double, shape.keys),
                                engine::Scope::kServer, 0};
  });
}

// Brings a copy up to date, for the call that has claimed that job. Equal versions mean equal
// contents, so the update descends from the metapage's branches through the summary pages to the
// pages of rows whose versions differ, and sends only those.
class Update {
 public:
  Update(BackendCall& call, RowReader& reader, const index::CopyShape& shape)
      : call_(call),
        reader_(reader),
        shape_(shape),
        meta_(guarded([&] { return read_meta(reader.relation()); })),
        strategy_(RowReader::strategy_for(meta_)),
        slice_bytes_(std::min(engine::kSliceBytes, call.available_for(workspace::kStreamedRows))) {}

  // Returns the copy, or nothing if the engine has no memory for one.
  std::optional<engine::InputId> run(const engine::ReadIdentity& identity,
                                     SearchIndex::Result& stale) {
    call_.begin_phase(concat("reading the index ", RelationGetRelationName(reader_.relation())));
    const bool still_fits =
        stale.copy && meta_.pages / kMostGrowth <= stale.fitted_pages &&
        std::max(meta_.rows, kLeastRowsToShrink) * kMostGrowth > stale.most_rows;
    if (still_fits) send_changes(*stale.copy, stale.branches);
    if (!still_fits || ((stale.changed_rows + sent_rows_) * kChangesBetweenSamples > meta_.rows &&
                        call_.jobs().run(engine::HasIndexDrifted{*stale.copy, sample()}))) {
      stale.copy = call_.jobs().run(
          engine::MakeIndexCopy{identity, origin(), shape_, meta_.pages, sample()});
      if (!stale.copy) return std::nullopt;
      send_changes(*stale.copy, Buffer<PageVersion>(engine::kIndexBranches, 0));
    }
    call_.jobs().run(engine::EndIndexUpdate{*stale.copy, stale.update, meta_.version,
                                            Buffer<PageVersion>(std::span(meta_.branches)),
                                            meta_.pages});
    return stale.copy;
  }

 private:
  void send_changes(engine::InputId copy, std::span<const PageVersion> branches) {
    for (uint32 group = 0; summary_of(group) < meta_.pages; ++group) {
      if (branches[branch_of(group)] == meta_.branches[branch_of(group)]) continue;
      call_.set_progress(static_cast<double>(summary_of(group)) / meta_.pages);
      send_pages(copy, changed_pages(copy, group));
    }
  }

  engine::Origin origin() const {
    Relation relation = reader_.relation();
    return {MyDatabaseId,
            relation->rd_rel->relowner,
            {RelationGetRelid(relation)},
            concat("index ", RelationGetRelationName(relation), " under ",
                   match::info_of(shape_.metric).name),
            meta_.rows,
            TextDatumGetCString(guarded([&] {
              return DirectFunctionCall1(pg_relation_filepath, RelationGetRelid(relation));
            }))};
  }

  bool has_width(const StoredRow& row) const {
    return !row.is_incomplete && row.numbers.count == shape_.width;
  }

  void append_numbers(Buffer<std::byte>& to, const StoredRow& row) const {
    reader_.features().write_row(row.numbers, to.extend(shape_.row_bytes()));
  }

  // Some rows from random pages, to which the copy is fitted. Empty only if no row has the
  // pattern's width.
  Buffer<std::byte> sample() {
    const size_t most_bytes = std::min(kSampleBytes, call_.available_for(workspace::kStreamedRows));
    Buffer<std::byte> rows;
    const size_t pages = std::clamp<size_t>(
        most_bytes / shape_.row_bytes() / RowReader::kSampledOfPage, 1, kSamplePages);
    reader_.for_each_sampled_row(meta_, pages, [&](const StoredRow& row) {
      if (has_width(row)) append_numbers(rows, row);
      return has_width(row);
    });
    return rows;
  }

  Buffer<uint32_t> changed_pages(engine::InputId copy, uint32 group) {
    const BlockNumber first = summary_of(group) + 1;
    engine::CompareIndexPages job{copy, branch_of(group), first,
                                  Buffer<PageVersion>(std::min(kGroupPages, meta_.pages - first))};
    guarded([&] {
      const PageBuffer buffer = lock_page(reader_.relation(), summary_of(group), BUFFER_LOCK_SHARE);
      std::copy_n(contents_of<Summary>(BufferGetPage(buffer)).begin(), job.versions.size(),
                  job.versions.begin());
      UnlockReleaseBuffer(buffer);
    });
    return call_.jobs().run(job);
  }

  void send_pages(engine::InputId copy, std::span<const uint32_t> pages) {
    engine::ReplaceIndexPages job{copy, {}};
    PageRows& rows = job.rows;
    for (const uint32_t page : pages) {
      call_.check();
      const size_t before = rows.handles.size();
      const PageVersion version = reader_.for_each_row(page, strategy_, [&](const StoredRow& row) {
        rows.handles.push_back(row.handle);
        rows.keys.append({row.keys, shape_.keys});
        rows.kinds.push_back(has_width(row)      ? PageRows::Kind::kNumbers
                             : row.is_incomplete ? PageRows::Kind::kIncomplete
                                                 : PageRows::Kind::kOtherWidth);
        if (has_width(row)) append_numbers(rows.numbers, row);
      });
      rows.pages.push_back({page, static_cast<uint32_t>(rows.handles.size() - before), version});
      const size_t bytes = rows.numbers.size() + (rows.handles.size() + rows.keys.size()) * 8;
      if (bytes + BLCKSZ < slice_bytes_ && page != pages.back()) continue;
      call_.jobs().run(job);
      sent_rows_ += rows.handles.size();
      rows.clear();
    }
  }

  BackendCall& call_;
  RowReader& reader_;
  index::CopyShape shape_;
  VersionedMeta meta_;
  BufferAccessStrategy strategy_;
  size_t slice_bytes_;
  size_t sent_rows_ = 0;
};

SearchIndex::Result ask_engine(BackendCall& call, RowReader& reader, const VersionedMeta& meta,
                               const match::MetricOptions& options, size_t width,
                               engine::IndexQuery query) {
  const index::CopyShape shape{options.metric, options.smoothing, static_cast<uint32_t>(width),
                               reader.features().shape(width).is_double, meta.keys};
  SearchIndex job{identity_of(reader.relation(), shape), meta.version, {}, std::move(query)};
  SearchIndex::Result result = call.compute(job);
  if (result.outcome == SearchIndex::Outcome::kStale) {
    const BackendCall::Timer timer = call.time_reading();
    job.copy = Update(call, reader, shape).run(job.identity, result);
    if (job.copy) result = call.compute(job);
  }
  return result;
}

}  // namespace

std::vector<std::optional<index::Candidates>> search_copy(BackendCall& call, RowReader& reader,
                                                          const VersionedMeta& meta,
                                                          const match::MetricOptions& options,
                                                          size_t width, engine::IndexQuery query) {
  const size_t patterns = query.patterns.size() / width;
  SearchIndex::Result result = ask_engine(call, reader, meta, options, width, std::move(query));
  result.candidates.resize(patterns);
  return std::move(result.candidates);
}

uint64_t load_copy(BackendCall& call, RowReader& reader, match::Metric metric) {
  const VersionedMeta meta = guarded([&] { return read_meta(reader.relation()); });
  std::map<size_t, Buffer<double>> by_width;  // the rows of a sample, end to end
  reader.for_each_sampled_row(meta, kSamplePages, [&](const StoredRow& row) {
    if (row.numbers.packed == nullptr || row.numbers.count == 0 ||
        row.numbers.count > match::kMaxFeatures)
      return false;
    reader.features().write_pattern(row.numbers,
                                    by_width[row.numbers.count].extend(row.numbers.count));
    return true;
  });
  if (by_width.empty()) return meta.rows;
  const auto& [width, rows] = *std::ranges::max_element(
      by_width, {}, [](const auto& each) { return each.second.size() / each.first; });
  // A search also brings the copy to the GPU.
  SearchIndex::Result result;
  if (call.jobs().has_lasting_engine()) {
    result = ask_engine(call, reader, meta, {metric}, width,
                        {Buffer<double>(std::span(rows).first(width)), {}, {}, 1});
  }
  if (result.outcome == SearchIndex::Outcome::kAnswered) return meta.rows;
  throw Error(ErrorCode::kOutOfMemory,
              concat("the engine cannot hold a copy of the index ",
                     pg::quoted(RelationGetRelationName(reader.relation()))),
              "Raise pg_patterns.engine_memory, or max_worker_processes if the server has no "
              "shared engine.");
}

}  // namespace pgp::pg
