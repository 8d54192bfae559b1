// The prepared queries that a backend keeps, so that a repeated call neither parses nor plans.
#pragma once

#include <list>
#include <memory>

#include "core/memory/memory_budget.h"
#include "pg/query/prepared_query.h"

namespace pgp::pg {

// A prepared query for one call: a kept one if that is still right, or else a new one. Afterwards
// the query is kept, unless it is large or cache_size is 0.
class QueryLease : Immovable {
 public:
  explicit QueryLease(const QueryText& written);
  ~QueryLease();

  PreparedQuery& operator*() const { return *held_.front().query; }
  PreparedQuery* operator->() const { return held_.front().query.get(); }

  struct Entry {
    Digest name;  // of the QueryText and the planning_settings()
    std::unique_ptr<PreparedQuery> query;
    size_t bytes = 0;
  };

 private:
  // A list of one entry, since lists trade their entries without allocating.
  std::list<Entry> held_;
  // A query that is too large to keep counts against memory_limit.
  std::shared_ptr<MemoryBudget> budget_ = BudgetScope::current();
  size_t charged_ = 0;
};

void forget_kept_queries();

}  // namespace pgp::pg
