// Random baskets, answers by brute force, and calls on either processor.
#pragma once

#include <memory>
#include <ostream>
#include <vector>

#include "core/itemsets/itemset_processor.h"
#include "core/itemsets/query.h"
#include "core/mining/pattern_list.h"
#include "cuda/families.h"
#include "support/test_call.h"

namespace pgp::test {

using Items = std::vector<Code>;
using Table = std::vector<Items>;

struct Found {
  Items items;
  uint64_t count;

  bool operator==(const Found&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Found& found);

// Each basket is a few of some overlapping patterns with items lost, plus noise.
Table random_table(uint64_t seed, size_t baskets, size_t items, double noise);
// Baskets of about `length` items, of which the low ones are popular.
Table sparse_table(uint64_t seed, size_t baskets, size_t items, size_t length);
Items first_items(size_t count);

itemsets::Lists to_lists(const Table& table);
std::unique_ptr<itemsets::Baskets> to_baskets(const Table& table);
std::vector<Found> to_found(const PatternList& patterns);

uint64_t count_by_scan(const Table& table, const Items& set);
// Looks at every subset of the items, of which there may be about 16.
std::vector<Found> mine_by_brute_force(const Table& table, const itemsets::Query& query);

struct Way {
  On device = On::kCpu;
  gpu::ItemsetKernel kernel = gpu::ItemsetKernel::kAuto;
  itemsets::Overrides overrides{};
  Settings settings = kTestSettings;
};

// One call, with its processors.
class Miner : Immovable {
 public:
  explicit Miner(const Way& way = {});

  TestCall& call() { return call_; }
  const itemsets::Context& context() const { return context_; }
  std::vector<Found> mine(const itemsets::Baskets& baskets, const itemsets::Query& query) const;

 private:
  TestCall call_;
  Processors<itemsets::Processor> processors_;
  itemsets::BitKernels kernels_;
  itemsets::Context context_;
};

// Mines random tables with random queries.
void expect_same_as_brute_force(const Way& way, uint64_t tables);

}  // namespace pgp::test
