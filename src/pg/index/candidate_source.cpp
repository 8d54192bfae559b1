#include "pg/index/candidate_source.h"

#include "core/exec/sort.h"
#include "core/exec/top_k.h"
#include "pg/base/settings.h"
#include "pg/call/backend_call.h"
#include "pg/index/method.h"
#include "pg/index/row_reader.h"
#include "pg/query/digest.h"

namespace pgp::pg {
namespace {

using engine::SearchIndex;
using index::PageRows;

// A copy is centred on a sample of the index, and is made again when that has grown so many times.
constexpr size_t kMostGrowth = 4;
constexpr size_t kSamplePages = 64;
constexpr size_t kSampleRowsOfPage = 4;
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
    if (!stale.copy || meta_.pages / kMostGrowth > stale.fitted_pages) {
      engine::MakeIndexCopy job{identity, origin(), shape_, meta_.pages, sample()};
      stale.copy = call_.jobs().run(job);
      stale.branches.assign(engine::kIndexBranches, 0);
    }
    if (!stale.copy) return std::nullopt;
    for (uint32 group = 0; summary_of(group) < meta_.pages; ++group) {
      if (stale.branches[branch_of(group)] == meta_.branches[branch_of(group)]) continue;
      call_.set_progress(static_cast<double>(summary_of(group)) / meta_.pages);
      send_pages(*stale.copy, changed_pages(*stale.copy, group));
    }
    call_.jobs().run(engine::EndIndexUpdate{*stale.copy, stale.update, meta_.version,
                                            Buffer<PageVersion>(std::span(meta_.branches)),
                                            meta_.pages});
    return stale.copy;
  }

 private:
  engine::Origin origin() const {
    Relation relation = reader_.relation();
    return {MyDatabaseId,
            relation->rd_rel->relowner,
            {RelationGetRelid(relation)},
            concat("index ", RelationGetRelationName(relation), " under ",
                   match::info_of(shape_.metric).name),
            meta_.rows};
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
    const match::Shuffle order(meta_.pages);
    Buffer<std::byte> rows;
    size_t pages = 0;
    for (size_t i = 0; i < meta_.pages && pages < kSamplePages && rows.size() <= most_bytes; ++i) {
      call_.check();
      if (kind_of(order[i]) != PageKind::kRows) continue;
      size_t taken = 0;
      reader_.for_each_row(order[i], strategy_, [&](const StoredRow& row) {
        if (has_width(row) && taken++ < kSampleRowsOfPage) append_numbers(rows, row);
      });
      pages += taken > 0 ? 1 : 0;
    }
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
      rows.clear();
    }
  }

  BackendCall& call_;
  RowReader& reader_;
  index::CopyShape shape_;
  VersionedMeta meta_;
  BufferAccessStrategy strategy_;
  size_t slice_bytes_;
};

// Candidates for each of the query's patterns, from a copy that is first brought up to `meta` at
// least. Nothing for those that no copy can serve.
std::vector<std::optional<index::Candidates>> search_copy(BackendCall& call, RowReader& reader,
                                                          const VersionedMeta& meta,
                                                          const match::MetricOptions& options,
                                                          size_t width, engine::IndexQuery query) {
  const index::CopyShape shape{options.metric, options.smoothing, static_cast<uint32_t>(width),
                               reader.features().shape(width).is_double, meta.keys};
  SearchIndex job{identity_of(reader.relation(), shape), meta.version, {}, std::move(query)};
  SearchIndex::Result result = call.compute(job);
  if (result.outcome == SearchIndex::Outcome::kStale) {
    const BackendCall::Timer timer = call.time_reading();
    job.copy = Update(call, reader, shape).run(job.identity, result);
    if (job.copy) result = call.compute(job);
  }
  result.candidates.resize(job.query.patterns.size() / width);
  return std::move(result.candidates);
}

using index::Candidate;
using index::Candidates;

constexpr size_t kLeastWanted = 64;
constexpr size_t kMostWantedAtFirst = 8192;
constexpr size_t kGrowth = 16;
constexpr size_t kPatternsInPass = 64;

// A scan is not told its LIMIT or its other filters. But an application repeats its queries, so a
// scan asks at once for as many rows as this backend's last ones have used.
size_t& usual_wanted(Oid index) {
  static std::array<size_t, 61> by_index{};
  return by_index[index % by_index.size()];
}

// For so few rows, reading the pages here is faster than a round trip to the engine.
bool is_tiny(const Meta& meta) {
  return meta.rows <= 256 && meta.pages <= 32 &&
         device_settings().device != engine::DeviceSetting::kGpu;
}

std::string name_of(Oid index, const index::Filter& filter) {
  std::string name = concat(index, ' ', filter.conditions.size(), ' ');
  for (const auto bytes :
       {std::as_bytes(std::span(filter.conditions)), std::as_bytes(std::span(filter.ranges))}) {
    for (const std::byte byte : bytes) name.push_back(static_cast<char>(byte));
  }
  return name;
}

}  // namespace

CandidateSource::CandidateSource(RowReader& reader, Ordering& ordering, index::Filter filter,
                                 ScanHints* hints)
    : reader_(reader),
      ordering_(ordering),
      filter_(std::move(filter)),
      hints_(hints),
      index_(RelationGetRelid(reader.relation())),
      wanted_(std::max({kLeastWanted, usual_wanted(index_), hints != nullptr ? 3 * hints->k : 0})) {
}

CandidateSource::~CandidateSource() {
  if (used_ == 0) return;
  size_t& usual = usual_wanted(index_);
  usual = std::min(std::max(used_ + used_ / 2, usual / 4 * 3), kMostWantedAtFirst);
}

Candidates CandidateSource::next(const Candidates& last) {
  for (const Candidate& row : last.rows) given_.push_back(tuple_of(row.handle));
  Candidates more;
  if (hints_ == nullptr) {
    BackendCall::run([&](Attempts& attempts) {
      BackendCall call("index scan", attempts.retry_state());
      more = without_given(call, find_batch(call));
      return call.make_report();
    });
  } else {
    try {
      const Scratch scratch;
      const InContext in_scratch(scratch);
      more = without_given(hints_->call, find_batch(hints_->call));
    } catch (const engine::StartOver&) {
      hints_->start_over = std::current_exception();
      hints_->give_up();
    }
  }
  wanted_ = std::min(wanted_ * kGrowth, match::kMaxRows);
  return more;
}

// The index may change between two batches, but only by rows that the snapshot does not see.
Candidates CandidateSource::without_given(Call& call, Candidates candidates) {
  parallel_sort(call, std::span<uint64_t>(given_));
  size_t kept = 0;
  for (const Candidate& row : candidates.rows) {
    if (kept % 1024 == 0) call.check();
    if (!std::ranges::binary_search(given_, tuple_of(row.handle))) candidates.rows[kept++] = row;
  }
  candidates.rows.resize(kept);
  return candidates;
}

Candidates CandidateSource::find_batch(BackendCall& call) {
  const VersionedMeta meta = guarded([&] { return read_meta(reader_.relation()); });
  if (hints_ != nullptr) {
    // The first pass was paid for when the index was chosen.
    const double cost = pass_cost(static_cast<double>(meta.rows));
    if (!given_.empty() &&
        !hints_->spend(cost + static_cast<double>(wanted_) * candidate_cost() / 32)) {
      return {};
    }
    if (hints_->needs_complete_rows && meta.incomplete_rows > 0) {
      hints_->give_up();
      return {};
    }
  }
  if (meta.rows > 0 && !is_tiny(meta)) {
    if (std::optional<Candidates> found = ask_copy(call, meta)) return std::move(*found);
    if (hints_ != nullptr && (hints_->returned || !given_.empty())) {
      hints_->give_up();
      return {};
    }
  }
  call.note_kernel("index");
  return walk_pages(call, meta);
}

std::optional<Candidates> CandidateSource::ask_copy(BackendCall& call, const VersionedMeta& meta) {
  std::span<const double> patterns = ordering_.pattern();
  const size_t width = patterns.size();
  // After an abort in the engine, a plain index scan reads the pages rather than wait for memory.
  const bool was_aborted = hints_ == nullptr && !call.jobs().is_first_attempt();
  if (width == 0 || was_aborted || !call.jobs().has_lasting_engine()) return std::nullopt;
  const auto search = [&] {
    return search_copy(call, reader_, meta, ordering_.options(), width,
                       {Buffer<double>(patterns), ordering_.precision(), filter_.copy(), wanted_});
  };
  if (hints_ == nullptr || hints_->patterns.size() == width || !given_.empty()) {
    return std::move(search()[0]);
  }
  ScanHints::Ahead& ahead = hints_->ahead[name_of(index_, filter_)];
  if (hints_->pattern >= ahead.first_pattern + ahead.candidates.size()) {
    patterns = hints_->patterns.subspan(hints_->pattern * width);
    patterns = patterns.first(std::min(patterns.size(), kPatternsInPass * width));
    ahead = {hints_->pattern, search()};
  }
  // Another scan of the plan may have the same index and filter.
  const std::optional<Candidates>& own = ahead.candidates[hints_->pattern - ahead.first_pattern];
  if (!own) return std::nullopt;
  return Candidates{Buffer<Candidate>(std::span(own->rows)), own->frontier};
}

// Finds candidates without a copy, by measuring every row. Each bound is then the distance itself.
Candidates CandidateSource::walk_pages(BackendCall& call, const VersionedMeta& meta) {
  const BackendCall::Timer timer = call.time_reading();
  call.begin_phase(concat("reading the index ", RelationGetRelationName(reader_.relation())));
  // A longer list costs little beside another walk.
  wanted_ = std::max(wanted_,
                     std::min(call.available_for(workspace::kRankings) / 64, kMostWantedAtFirst));
  auto nearest = TopK<Candidate>::lazy(call, wanted_);
  BufferAccessStrategy strategy = RowReader::strategy_for(meta);
  for (BlockNumber page = 0; meta.rows > 0 && page < meta.pages; ++page) {
    if (kind_of(page) != PageKind::kRows) continue;
    call.check();
    call.set_progress(static_cast<double>(page) / meta.pages);
    reader_.for_each_row(page, strategy, [&](const StoredRow& row) {
      if (filter_.passes(row.keys)) nearest.offer({ordering_.of(row).distance, row.handle, page});
    });
  }
  Candidates candidates;
  if (const Candidate* kth = nearest.kth()) candidates.frontier = kth->least_distance;
  candidates.rows = nearest.take();
  parallel_sort(call, std::span<Candidate>(candidates.rows));
  return candidates;
}

}  // namespace pgp::pg
