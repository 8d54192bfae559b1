#include "pg/index/proposer.h"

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

// Its rows are ranked sooner than the engine answers.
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

Proposer::Proposer(RowReader& reader, Ordering& ordering, index::Filter filter, Guide* guide)
    : reader_(reader),
      ordering_(ordering),
      filter_(std::move(filter)),
      guide_(guide),
      index_(RelationGetRelid(reader.relation())),
      wanted_(std::max({kLeastWanted, usual_wanted(index_), guide != nullptr ? 3 * guide->k : 0})) {
}

Proposer::~Proposer() {
  if (used_ == 0) return;
  size_t& usual = usual_wanted(index_);
  usual = std::min(std::max(used_ + used_ / 2, usual / 4 * 3), kMostWantedAtFirst);
}

Candidates Proposer::next(const Candidates& last) {
  for (const Candidate& row : last.rows) given_.push_back(tuple_of(row.handle));
  Candidates more;
  if (guide_ == nullptr) {
    BackendCall::run([&](Attempts& attempts) {
      BackendCall call("index scan", attempts.retry_state());
      more = without_given(call, propose(call));
      return call.make_report();
    });
  } else {
    try {
      const Scratch scratch;
      const InContext in_scratch(scratch);
      more = without_given(guide_->call, propose(guide_->call));
    } catch (const engine::StartOver&) {
      guide_->start_over = std::current_exception();
      guide_->give_up();
    }
  }
  wanted_ = std::min(wanted_ * kGrowth, match::kMaxRows);
  return more;
}

// The index may change between two batches, but only by rows that the snapshot does not see.
Candidates Proposer::without_given(Call& call, Candidates proposals) {
  parallel_sort(call, std::span<uint64_t>(given_));
  size_t kept = 0;
  for (const Candidate& row : proposals.rows) {
    if (kept % 1024 == 0) call.check();
    if (!std::ranges::binary_search(given_, tuple_of(row.handle))) proposals.rows[kept++] = row;
  }
  proposals.rows.resize(kept);
  return proposals;
}

Candidates Proposer::propose(BackendCall& call) {
  const StampedMeta meta = guarded([&] { return read_meta(reader_.relation()); });
  if (guide_ != nullptr) {
    // The first pass was paid for when the index was chosen.
    const double cost = pass_cost(static_cast<double>(meta.rows));
    if (!given_.empty() &&
        !guide_->spend(cost + static_cast<double>(wanted_) * proposal_cost() / 32)) {
      return {};
    }
    if (guide_->needs_complete_rows && meta.incomplete_rows > 0) {
      guide_->give_up();
      return {};
    }
  }
  if (meta.rows > 0 && !is_tiny(meta)) {
    if (std::optional<Candidates> found = ask_copy(call, meta)) return std::move(*found);
    if (guide_ != nullptr && (guide_->returned || !given_.empty())) {
      guide_->give_up();
      return {};
    }
  }
  call.note_kernel("index");
  return walk_pages(call, meta);
}

std::optional<Candidates> Proposer::ask_copy(BackendCall& call, const StampedMeta& meta) {
  std::span<const double> patterns = ordering_.pattern();
  const size_t width = patterns.size();
  // A scan of its own that the engine has aborted reads the pages, rather than wait for memory.
  const bool was_aborted = guide_ == nullptr && !call.jobs().is_first_attempt();
  if (width == 0 || was_aborted || !call.jobs().has_lasting_engine()) return std::nullopt;
  const auto search = [&] {
    return search_copy(call, reader_, meta, ordering_.options(), width,
                       {Buffer<double>(patterns), ordering_.precision(), filter_.copy(), wanted_});
  };
  if (guide_ == nullptr || guide_->patterns.size() == width || !given_.empty()) {
    return std::move(search()[0]);
  }
  Guide::Ahead& ahead = guide_->ahead[name_of(index_, filter_)];
  if (guide_->pattern >= ahead.first_pattern + ahead.proposals.size()) {
    patterns = guide_->patterns.subspan(guide_->pattern * width);
    patterns = patterns.first(std::min(patterns.size(), kPatternsInPass * width));
    ahead = {guide_->pattern, search()};
  }
  // Another scan of the plan may have the same index and filter.
  const std::optional<Candidates>& own = ahead.proposals[guide_->pattern - ahead.first_pattern];
  if (!own) return std::nullopt;
  return Candidates{Buffer<Candidate>(std::span(own->rows)), own->frontier};
}

// Here each bound is the distance itself.
Candidates Proposer::walk_pages(BackendCall& call, const StampedMeta& meta) {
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
  Candidates proposals;
  if (const Candidate* kth = nearest.kth()) proposals.frontier = kth->least_distance;
  proposals.rows = nearest.take();
  parallel_sort(call, std::span<Candidate>(proposals.rows));
  return proposals;
}

}  // namespace pgp::pg
