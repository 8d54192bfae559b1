// What our plan node tells the index scan below it, and what it learns from that scan.
//
// The executor passes only the pattern and the filter down to a scan. So the node registers a
// control under the address of the scan's ordering key, and the scan looks it up.
#pragma once

#include "pg/index/ordering.h"

namespace pgp::pg {

// What index scans may spend, in the planner's units, before another way would have been quicker.
struct Allowance {
  // Returns false once the scans are to give up.
  bool spend(double cost) {
    left -= cost;
    return !is_spent();
  }
  void give_up() { left = -HUGE_VAL; }
  bool is_spent() const { return left < 0; }

  double other_cost = HUGE_VAL;  // of that other way
  double left = HUGE_VAL;
  // The other way measures only the rows that pass the query's filters. So this much more is
  // granted only as far as the scan finds the planner right about their share.
  double reserve = 0;
  double granted = 0;
};

// The distances that a query's conditions let pass.
struct DistanceRange {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  bool has_nan = true;
  bool has_null = true;
};

// Where the query's order has the distances that are no numbers. Numbers always ascend.
struct Placement {
  bool nans_first = false;
  bool nulls_first = false;
};

class ScanControl : Immovable {
 public:
  explicit ScanControl(const ScanKeyData* ordering_key = nullptr);
  ~ScanControl();
  // Null for a scan that has no node of ours above it.
  static ScanControl* of(const ScanKeyData* ordering_key);

  // Whether the scan may return a row with this key.
  bool wants(const SortKey& key) const;
  // The keys of the rows that come before all numbers have a negative rank, and those after them a
  // positive one. A row that is an error comes first of all.
  int rank_of(const SortKey& key) const;

  // Adds to a spent allowance what its reserve now warrants.
  void draw_on_reserve(Allowance& spent) const;

  DistanceRange range;
  Placement placement;
  Allowance allowance;
  bool is_ordered = true;    // if not, the query only has a radius
  bool wants_few = false;    // the query stops at its first rows
  size_t expected_rows = 0;  // 0 if there is no guess
  double row_cost = 0;       // of fetching a row from the table and testing it

  double expected_share = 1;  // of the scan's rows that pass the filters

  uint64_t returned = 0;  // rows, by the scan
  uint64_t passed = 0;    // of those
  SortKey last{};         // of the row that the scan returned last
  uint64_t measured = 0;  // rows, over all scans
  bool has_given_up = false;

 private:
  const ScanKeyData* key_;
};

}  // namespace pgp::pg
