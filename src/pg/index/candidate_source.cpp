#include "pg/index/candidate_source.h"

#include "core/exec/sort.h"
#include "core/exec/top_k.h"
#include "pg/base/settings.h"
#include "pg/index/method.h"
#include "pg/index/resident_copy.h"

namespace pgp::pg {
namespace {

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
