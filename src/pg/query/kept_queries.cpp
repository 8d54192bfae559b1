#include "pg/query/kept_queries.h"

#include <algorithm>
#include <exception>

#include "pg/base/settings.h"
#include "pg/query/session_state.h"
#include "pg/types/array_view.h"

namespace pgp::pg {
namespace {

constexpr size_t kMostQueries = 128;
constexpr size_t kMostBytes = 8 * kMiB;
constexpr size_t kLargestQuery = kMostBytes / 4;

struct KeptQueries {
  void move_to(std::list<QueryLease::Entry>& taker, std::list<QueryLease::Entry>::iterator entry) {
    bytes -= entry->bytes;
    taker.splice(taker.end(), entries, entry);
  }

  void shrink(size_t most_queries) {
    while (entries.size() > most_queries || bytes > kMostBytes) {
      bytes -= entries.back().bytes;
      entries.pop_back();
    }
  }

  std::list<QueryLease::Entry> entries;  // most recently used first
  size_t bytes = 0;
};

// Never destroyed: at exit, PostgreSQL may be in no state to free a plan.
KeptQueries& kept() {
  static auto* const instance = new KeptQueries;
  return *instance;
}

Digest name_of(const QueryText& written, const Digest& settings) {
  const std::string_view parameters = written.parameters ? varlena_bytes(*written.parameters) : "";
  return guarded([&] {
    Hasher hasher;
    hasher.add(settings);
    hasher.add(written.order);
    hasher.add_text(written.text);
    hasher.add_text(parameters);
    return hasher.digest();
  });
}

}  // namespace

QueryLease::QueryLease(const QueryText& written) {
  if (cache_size_setting() == 0) forget_kept_queries();
  const Digest settings = guarded(planning_settings);
  const Digest name = name_of(written, settings);
  const auto found = std::ranges::find(kept().entries, name, &Entry::name);
  if (found != kept().entries.end()) {
    kept().move_to(held_, found);
    if ((*this)->revalidate()) return;
    held_.clear();
  }
  held_.push_back({name, std::make_unique<PreparedQuery>(written, settings)});
  // The plan will be about as large again.
  if (const size_t bytes = (*this)->bytes(); budget_ && bytes > kLargestQuery) {
    budget_->charge(2 * bytes);
    charged_ = 2 * bytes;
  }
}

QueryLease::~QueryLease() {
  if (charged_ > 0) budget_->refund(charged_);
  Entry& entry = held_.front();
  entry.query->end_call();
  entry.bytes = entry.query->bytes();
  if (cache_size_setting() == 0 || entry.bytes > kLargestQuery || std::uncaught_exceptions() > 0) {
    return;
  }
  kept().bytes += entry.bytes;
  kept().entries.splice(kept().entries.begin(), held_);
  kept().shrink(kMostQueries);
}

void forget_kept_queries() { kept().shrink(0); }

}  // namespace pgp::pg
