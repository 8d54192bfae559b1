// What the cache must know of a query's read: two digests, and who may use them. See
// docs/internals/cache.md.
#include <algorithm>
#include <new>

#include "core/base/text.h"
#include "engine/jobs/cache_jobs.h"
#include "pg/base/settings.h"
#include "pg/cache/table_token.h"
#include "pg/engine/backend.h"
#include "pg/query/session_state.h"
#include "pg/query/statement.h"
#include "pg/scan/query_source.h"

namespace pgp::pg {
namespace {

// A token of this many pages costs next to nothing.
constexpr double kFewPages = 64;

// One place in a running statement from which a function is called. The state lies in fn_extra,
// which the executor keeps for as long as the statement runs.
class Site {
 public:
  static Site& of(FmgrInfo* function) {
    if (function->fn_extra == nullptr) {
      function->fn_extra = guarded([&] {
        return new (MemoryContextAlloc(function->fn_mcxt, sizeof(Site))) Site(function->fn_mcxt);
      });
    }
    return *static_cast<Site*>(function->fn_extra);
  }

  // Once a site has an id, the engine is told when the site ends.
  SiteId id() {
    static SiteId last_id = 0;
    if (id_ == 0) id_ = ++last_id;
    return id_;
  }

  bool has_id() const { return id_ != 0; }

  // The same snapshot sees the same rows, so a site needs to take each token just once.
  std::optional<Digest> token(const Digest& question) const {
    for (size_t i = 0; i < std::min(tokens_taken_, tokens_.size()); ++i) {
      if (tokens_[i].question == question) return tokens_[i].token;
    }
    return std::nullopt;
  }
  void note_token(const Digest& question, const Digest& token) {
    tokens_[tokens_taken_++ % tokens_.size()] = {question, token};
  }

 private:
  struct TakenToken {
    Digest question;  // the tables and the snapshot
    Digest token;
  };

  explicit Site(MemoryContext context) { MemoryContextRegisterResetCallback(context, &on_end_); }

  static void end(void* site) {
    const SiteId id = static_cast<Site*>(site)->id_;
    if (id != 0) backend().engines.notify(engine::EndSite{id});
  }

  SiteId id_ = 0;
  MemoryContextCallback on_end_{end, this, nullptr};
  std::array<TakenToken, 32> tokens_;
  size_t tokens_taken_ = 0;
};

// Begins the digest of what is read. Call inside guarded().
Hasher start_key(const QueryDependencies& query, std::string_view layout, Scope scope) {
  Hasher key;
  key.add(scope, MyDatabaseId, GetUserId(), query.tree);
  key.add_text(layout);
  if (scope != Scope::kServer) key.add(MyProcPid, MyStartTimestamp);
  return key;
}

ReadIdentity identify_for_statement(SiteId site, const QuerySource& table,
                                    std::string_view layout) {
  return guarded([&] {
    Hasher key = start_key(table.prepared().dependencies(), layout, Scope::kStatement);
    key.add(site);
    return ReadIdentity{key.digest(), this_moment(), Scope::kStatement, site};
  });
}

bool can_outlast_statement(const QuerySource& table) {
#if PG_VERSION_NUM < 170000
  // Under old_snapshot_threshold, pages may lose rows that an old snapshot sees, so equal tokens no
  // longer mean equal rows.
  if (old_snapshot_threshold >= 0) return false;
#endif
  // A serializable transaction has to take the predicate locks of a real read.
  return !IsolationIsSerializable() && table.prepared().dependencies().is_known &&
         table.stable_values() && table.prepared().values().digest() &&
         table.prepared().plan_dependencies().is_known;
}

std::optional<Digest> token_of(Call& call, Site& site, const QuerySource& table,
                               FunctionRef<bool(double pages)> may_read) {
  const PlanDependencies& plan = table.prepared().plan_dependencies();
  const Digest question = guarded([&] {
    Hasher hasher;
    hasher.add(plan.definitions, catalog_changes());
    add_snapshot(hasher);
    return hasher.digest();
  });
  if (const auto taken = site.token(question)) return taken;
  call.begin_phase(concat("checking ", table.argument(), " for changes"));
  const std::optional<Digest> token = table_token(call, plan.relations, may_read);
  if (token) site.note_token(question, *token);
  return token;
}

}  // namespace

std::optional<ReadIdentity> QuerySource::identify(
    Call& call, FmgrInfo* function, std::string_view layout, Ask ask,
    FunctionRef<bool(const Digest& key)> is_worth_it) const {
  if (cache_size_setting() == 0 || is_volatile()) return std::nullopt;
  // A query is known only if the role may execute its functions too.
  const PlannedStmt* read = query_->plan();
  if (!guarded([&] { return may_read(*read); })) return std::nullopt;
  Site& site = Site::of(function);
  if (!can_outlast_statement(*this)) return identify_for_statement(site.id(), *this, layout);

  const QueryDependencies& query = prepared().dependencies();
  const PlanDependencies& plan = prepared().plan_dependencies();
  const Scope scope = plan.reads_temporary_table ? Scope::kConnection : Scope::kServer;
  const Digest values = stable_values().value_or(Digest{});
  const Digest hoisted = prepared().values().digest().value_or(Digest{});
  const Digest key = guarded([&] {
    Hasher hasher = start_key(query, layout, scope);
    hasher.add(values, hoisted);
    if (query.follows_format_settings) add_format_settings(hasher);
    return hasher.digest();
  });

  if (ask == Ask::kAlways && !site.has_id() && !is_worth_it(key)) return std::nullopt;

  // For a query that picks a few rows from a large, busy table, running it again is cheaper than
  // computing the token.
  const double most_pages =
      kFewPages + 4 * read->planTree->total_cost / std::max(seq_page_cost, 0.01);
  std::optional<bool> is_wanted;
  if (ask == Ask::kAlways) is_wanted = true;
  const std::optional<Digest> token = token_of(call, site, *this, [&](double pages) {
    if (pages > most_pages) return false;
    // A site that has an id may already have an input in the cache, from a read for which no token
    // could be computed.
    if (pages > kFewPages && !is_wanted) is_wanted = site.has_id() || is_worth_it(key);
    return is_wanted.value_or(true);
  });
  if (!is_wanted.value_or(true)) return std::nullopt;
  if (!token) return identify_for_statement(site.id(), *this, layout);
  return ReadIdentity{
      key, guarded([&] { return digest_of(query.definitions, plan.definitions, *token); }), scope,
      0};
}

void QuerySource::audit_kept_read() const {
  const PlannedStmt* read = plan();
  guarded([&] { run_without_rows(*read, prepared().source()); });
}

bool QuerySource::still_holds(const ReadIdentity& identity) const {
  if (identity.scope == Scope::kStatement) return identity.version == guarded(this_moment);
  PreparedQuery& query = prepared();
  const StableValues now(query.dependencies().stable_expressions, CurrentMemoryContext);
  return now.digest() == stable_values() && query.ran_as_described();
}

}  // namespace pgp::pg
