#include "engine/jobs/index_jobs.h"

#include "core/index/drift.h"

namespace pgp::engine {
namespace {

using index::PageVersion;

class ResidentIndex : public index::IndexCopy {
 public:
  // Whether the copy has all that the index had when a search arrived. `updates` is how many
  // updates had begun by then.
  bool serves(PageVersion seen, uint64_t updates) const {
    return version == seen || last_update > updates;
  }

  ResidentIndex(Call& call, const index::CopyShape& shape, std::span<const std::byte> sample,
                size_t expected_rows, const std::shared_ptr<MemoryBudget>& budget)
      : IndexCopy(index::ScalarQuantizer(call, shape, sample), expected_rows, budget),
        fit(shape, sample),
        unranked(shape, budget) {}

  const index::SampleExtent fit;
  index::UnrankedRows unranked;
  std::atomic<size_t> most_rows = 0;
  std::atomic<size_t> changed_rows = 0;

  Digest key{};
  uint32_t fitted_pages = 0;
  std::atomic<PageVersion> version = 0;   // 0 while it is being changed
  std::atomic<uint64_t> last_update = 0;  // the number of the last that was completed
  std::atomic<bool> has_lost_rows = false;
  // Used only by the call that is updating the copy.
  std::array<std::atomic<PageVersion>, kIndexBranches> branches{};
};

std::shared_ptr<ResidentIndex> copy_in(const std::shared_ptr<const Resident>& entry) {
  const auto* copy = entry ? dynamic_cast<const ResidentIndex*>(entry->input.get()) : nullptr;
  if (copy == nullptr) return nullptr;
  return {entry, const_cast<ResidentIndex*>(copy)};
}

ResidentIndex& pinned_copy(Task& task, InputId id) {
  return const_cast<ResidentIndex&>(task.input<ResidentIndex>(id));
}

// Runs work(), and returns false if there was no memory for it.
template <class Work>
bool fits_in_memory(const Work& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfMemory) throw;
    return false;
  }
}

// The largest copy that leaves memory for the searches.
size_t largest_copy(const Runner& runner) { return runner.resources.host_memory->limit() / 8 * 7; }

struct IndexRequest : Batcher::Request {
  explicit IndexRequest(index::Query asked) : search(std::move(asked)) {}

  index::Query search;
  index::Candidates found;
};

void run_pass(Task& task, const ResidentIndex& copy, std::span<Batcher::Request* const> batch) {
  std::vector<const index::Query*> searches;
  for (Batcher::Request* each : batch) {
    searches.push_back(&static_cast<IndexRequest*>(each)->search);
  }
  Processors<index::Processor> processors = task.device().index_processors();
  std::vector<index::Candidates> found = find_candidates(task.call(), processors, copy, searches);
  for (size_t i = 0; i < batch.size(); ++i) {
    static_cast<IndexRequest*>(batch[i])->found = std::move(found[i]);
  }
}

// Puts the rows that the query wants without a distance before the others. Nothing if they are too
// many.
std::optional<index::Candidates> with_unranked(const ResidentIndex& copy, const IndexQuery& query,
                                               index::Candidates found) {
  std::optional<Buffer<index::Candidate>> rows = copy.unranked.find(query.unranked, query.filter);
  if (!rows) return std::nullopt;
  if (rows->empty()) return found;
  const auto tuple_of = [](const index::Candidate& row) { return row.handle >> 16; };
  std::ranges::sort(*rows, {}, tuple_of);
  const size_t count = rows->size();
  for (const index::Candidate& row : found.rows) {
    if (!std::ranges::binary_search(std::span(*rows).first(count), tuple_of(row), {}, tuple_of))
      rows->push_back(row);
  }
  return index::Candidates{std::move(*rows), found.frontier};
}

SearchIndex::Result find_all(Task& task, const ResidentIndex& copy, const IndexQuery& query) {
  // On a GPU, all searches of a batch get the most rows that one of them wants.
  constexpr size_t kMostSharedRows = 8192;
  constexpr size_t kMostPatterns = 1024;
  const index::CopyShape& shape = copy.quantizer().shape();
  const size_t count = query.patterns.size() / shape.width;
  require(query.patterns.size() == count * shape.width && count <= kMostPatterns &&
          query.wanted > 0 && query.filter.suits(shape.keys));
  std::vector<std::shared_ptr<IndexRequest>> requests(count);
  std::vector<Batcher::Request*> batch;
  for (size_t i = 0; i < count; ++i) {
    task.call().check();
    std::optional<index::EncodedQuery> encoded = copy.quantizer().encode_query(
        std::span(query.patterns).subspan(i * shape.width, shape.width), query.precision);
    if (!encoded) continue;
    requests[i] = std::make_shared<IndexRequest>(
        index::Query{std::move(*encoded), query.filter.copy(), query.wanted});
    batch.push_back(requests[i].get());
  }

  const auto pass = [&](std::span<Batcher::Request* const> all) { run_pass(task, copy, all); };
  const bool may_share = count == 1 && requests[0] && query.wanted <= kMostSharedRows;
  const bool was_shared =
      may_share && task.runner().batcher.answer(task, copy, {}, requests[0], pass);
  if (!was_shared && !batch.empty()) task.compute([&] { pass(batch); });
  SearchIndex::Result result{SearchIndex::Outcome::kAnswered};
  for (const auto& request : requests) {
    result.candidates.push_back(request ? with_unranked(copy, query, std::move(request->found))
                                        : std::nullopt);
  }
  return result;
}

// A search never waits for memory. If the engine has none for it, the backend reads the pages.
SearchIndex::Result search(Task& task, const ResidentIndex& copy, const IndexQuery& query) {
  try {
    return find_all(task, copy, query);
  } catch (const SharedLimitExceeded&) {
    return {};
  }
}

SearchIndex::Result begin_update(Task& task, const std::shared_ptr<ResidentIndex>& copy) {
  SearchIndex::Result result{SearchIndex::Outcome::kStale};
  result.update = ++task.runner().index_updates;
  if (!copy) return result;
  result.copy = task.pin(std::shared_ptr<const Input>(copy));
  for (const std::atomic<PageVersion>& branch : copy->branches) result.branches.push_back(branch);
  result.fitted_pages = copy->fitted_pages;
  result.most_rows = copy->most_rows;
  result.changed_rows = copy->changed_rows;
  return result;
}

}  // namespace

SearchIndex::Result SearchIndex::run(Task& task) const {
  if (copy) {
    const ResidentIndex& updated = pinned_copy(task, *copy);
    return updated.has_lost_rows ? Result{} : search(task, updated, query);
  }
  Runner& runner = task.runner();
  const uint64_t updates = runner.index_updates;
  for (std::shared_ptr<ReadClaims::Claim> claim;;) {
    const auto found = copy_in(runner.store.find(kNoSession, identity));
    const auto is_served = [&] { return found && found->serves(version, updates); };
    if (is_served()) {
      claim = nullptr;
      return search(task, *found, query);
    }
    if (claim) {
      task.set_claim(std::move(claim));
      return begin_update(task, found);
    }
    // With the claim the loop looks once more, since the last update may have ended just now.
    claim = runner.claims.try_claim(identity, task.activity());
    if (!claim && !runner.claims.wait(task.call(), identity, is_served)) return {};
  }
}

std::optional<InputId> MakeIndexCopy::run(Task& task) {
  require(!match::info_of(shape.metric).is_mixed && shape.width > 0 &&
          shape.width <= match::kMaxFeatures && shape.keys <= index::kMostKeys &&
          sample.size() % shape.row_bytes() == 0);
  Runner& runner = task.runner();
  runner.store.forget(identity.key);
  const size_t room = largest_copy(runner);
  std::shared_ptr<ResidentIndex> made;
  const auto make = [&] {
    made = std::make_shared<ResidentIndex>(
        task.call(), shape, sample, origin.rows,
        std::make_shared<MemoryBudget>(runner.resources.host_memory));
  };
  if (sample.empty() || origin.rows > match::kMaxRows ||
      index::IndexCopy::bytes_for(shape, origin.rows) > room || !fits_in_memory(make) ||
      made->bytes() > room) {
    task.set_claim(nullptr);
    return std::nullopt;
  }
  made->key = identity.key;
  made->fitted_pages = pages;
  const auto kept =
      runner.store.keep(kNoSession, identity, {made, std::make_shared<Blob>()}, std::move(origin));
  return task.pin(std::shared_ptr<const Input>(kept, made.get()));
}

bool HasIndexDrifted::run(Task& task) const {
  ResidentIndex& own = pinned_copy(task, copy);
  require(sample.size() % own.quantizer().shape().row_bytes() == 0);
  own.changed_rows = 0;
  return own.fit.has_drifted_to(sample);
}

Buffer<uint32_t> CompareIndexPages::run(Task& task) const {
  ResidentIndex& own = pinned_copy(task, copy);
  require(branch < kIndexBranches);
  // If the update breaks off, the copy is in no state that these versions ever named.
  own.version = 0;
  own.branches[branch] = 0;
  Buffer<uint32_t> differing;
  const auto lock = own.read(task.call());
  for (uint32_t i = 0; i < versions.size() && !own.has_lost_rows; ++i) {
    if (own.page_version(first_page + i) != versions[i]) differing.push_back(first_page + i);
  }
  return differing;
}

void ReplaceIndexPages::run(Task& task) const {
  ResidentIndex& own = pinned_copy(task, copy);
  require(rows.suits(own.quantizer().shape()));
  if (own.has_lost_rows) return;
  const auto replace = [&] {
    // The copy notes the pages' versions last, once all else is right.
    own.unranked.replace(rows);
    own.replace(task.call(), rows);
    own.most_rows = std::max(own.most_rows.load(), own.rows());
    if (own.last_update > 0) own.changed_rows += rows.handles.size();
  };
  if (fits_in_memory(replace) && own.bytes() <= largest_copy(task.runner())) return;
  own.has_lost_rows = true;
  task.runner().store.forget(own.key);
}

void EndIndexUpdate::run(Task& task) const {
  ResidentIndex& own = pinned_copy(task, copy);
  require(branches.size() == kIndexBranches);
  if (!own.has_lost_rows) {
    own.version = 0;
    own.drop_pages_from(task.call(), pages);
    own.unranked.drop_pages_from(pages);
    std::copy(branches.begin(), branches.end(), own.branches.begin());
    own.version = version;
    own.last_update = update;
    task.runner().store.note_rows(own.key, own.rows());
  }
  task.set_claim(nullptr);
}

}  // namespace pgp::engine
