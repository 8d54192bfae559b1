#include "pg/index/candidate_source.h"

#include "core/exec/sort.h"
#include "core/exec/top_k.h"
#include "pg/base/settings.h"
#include "pg/call/backend_call.h"
#include "pg/index/costs.h"
#include "pg/index/resident_copy.h"

namespace pgp::pg {
namespace {

using index::Candidate;
using index::Candidates;

// Among sentence embeddings, the nearest 10 take about 12 candidates, and rarely over 25.
constexpr size_t kLeastWanted = 32;
constexpr size_t kMostWantedAtFirst = 8192;
constexpr size_t kGrowth = 16;
constexpr size_t kPatternsInPass = 64;

// A scan cannot know how many rows its other filters drop. But an application repeats its queries,
// so a scan asks at once for as many rows as this backend's last ones have used.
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

double share_in_range(RowReader& reader, Ordering& ordering, const ScanControl& control,
                      const index::Filter& filter) {
  const VersionedMeta meta = guarded([&] { return read_meta(reader.relation()); });
  size_t rows = 0;
  size_t found = 0;
  reader.for_each_sampled_row(meta, std::clamp<size_t>(meta.pages / 512, 8, 256),
                              [&](const StoredRow& row) {
                                ++rows;
                                if (!filter.passes(row.keys)) return true;
                                const SortKey key = ordering.of(row);
                                found += control.wants(key) && !key.is_error() ? 1 : 0;
                                return true;
                              });
  // The rows of one page are often alike.
  return found > RowReader::kSampledOfPage ? static_cast<double>(found) / static_cast<double>(rows)
                                           : 0;
}

CandidateSource::CandidateSource(RowReader& reader, Ordering& ordering, index::Filter filter,
                                 const ScanControl& control, Allowance& allowance, ScanHints* hints)
    : reader_(reader),
      ordering_(ordering),
      filter_(std::move(filter)),
      control_(control),
      allowance_(allowance),
      hints_(hints),
      index_(RelationGetRelid(reader.relation())),
      row_bytes_(reader.features().stored_bytes(ordering.pattern().size())) {
  const size_t expected = hints != nullptr ? hints->k : control.expected_rows;
  const double affordable =
      std::clamp((allowance.left + allowance.reserve) / candidate_cost(row_bytes_), 0.0,
                 1.0 * match::kMaxRows);
  wanted_ = std::max(kLeastWanted, std::min(std::max(usual_wanted(index_), 3 * expected),
                                            static_cast<size_t>(affordable)));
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
      give_up();
    }
  }
  is_first_ = false;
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

Candidates CandidateSource::give_up() {
  allowance_.give_up();
  return {};
}

bool CandidateSource::is_worth_a_pass(const VersionedMeta& meta) {
  const auto rows = static_cast<double>(meta.rows);
  const double each = candidate_cost(row_bytes_) + control_.row_cost;
  if (!is_first_) {
    control_.draw_on_reserve(allowance_);
    // The first pass was paid for when the index was chosen. A later one must leave enough for as
    // many rows again.
    if (!allowance_.spend(pass_cost(rows, row_bytes_)) || allowance_.left < used_ * each)
      return false;
    wanted_ = std::min<double>(
        wanted_, 2 * (used_ + allowance_.left / candidate_cost(row_bytes_)) + 2 * given_.size());
    return true;
  }
  if (control_.is_ordered || std::isinf(allowance_.left)) return true;
  // Within a wide radius, the table's first rows already fill a LIMIT.
  const double share = share_in_range(reader_, ordering_, control_, filter_);
  return control_.wants_few ? share == 0
                            : share * rows * each < allowance_.left + allowance_.reserve;
}

// The rows without a distance that the scan cannot leave until the passes get to them.
index::UnrankedKinds CandidateSource::wanted_at_once() const {
  const DistanceRange& range = control_.range;
  return {range.has_nan && (control_.placement.nans_first || range.high < HUGE_VAL),
          range.has_null && control_.placement.nulls_first};
}

Candidates CandidateSource::find_batch(BackendCall& call) {
  const VersionedMeta meta = guarded([&] { return read_meta(reader_.relation()); });
  if (hints_ != nullptr && hints_->needs_complete_rows && meta.incomplete_rows > 0)
    return give_up();
  if (meta.rows > 0 && !is_tiny(meta)) {
    if (!is_worth_a_pass(meta)) return give_up();
    if (std::optional<Candidates> found = ask_copy(call, meta)) return std::move(*found);
    // One walk over the pages takes the place of the other way, and is not charged.
    const double walk = static_cast<double>(meta.rows) * walk_cost(row_bytes_);
    const bool is_repeated = !is_first_ || (hints_ != nullptr && hints_->returned != nullptr);
    if (is_repeated ? !allowance_.spend(walk) : walk > allowance_.other_cost) return give_up();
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
                       {Buffer<double>(patterns), ordering_.precision(), filter_.copy(), wanted_,
                        is_first_ ? wanted_at_once() : index::UnrankedKinds{}});
  };
  if (hints_ == nullptr || hints_->patterns.size() == width || !is_first_) {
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
  const index::UnrankedKinds at_once = wanted_at_once();
  BufferAccessStrategy strategy = RowReader::strategy_for(meta);
  for (BlockNumber page = 0; meta.rows > 0 && page < meta.pages; ++page) {
    if (kind_of(page) != PageKind::kRows) continue;
    call.check();
    call.set_progress(static_cast<double>(page) / meta.pages);
    reader_.for_each_row(page, strategy, [&](const StoredRow& row) {
      if (!filter_.passes(row.keys)) return;
      const SortKey key = ordering_.of(row);
      const bool is_due = key.kind == SortKey::Kind::kNan
                              ? at_once.nans
                              : key.kind == SortKey::Kind::kNull && at_once.nulls;
      if (control_.wants(key)) nearest.offer({is_due ? -HUGE_VAL : key.distance, row.handle, page});
    });
  }
  Candidates candidates;
  if (const Candidate* kth = nearest.kth()) candidates.frontier = kth->least_distance;
  candidates.rows = nearest.take();
  parallel_sort(call, std::span<Candidate>(candidates.rows));
  return candidates;
}

}  // namespace pgp::pg
