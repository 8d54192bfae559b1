// Hints from a matching function to the index scans of its own plan.
//
// The function runs an ORDER BY plan through the executor, which passes nothing but the pattern
// down to a scan. The scans find these hints by that pattern's address. They learn the radius
// beyond which no row is wanted, and share one allowance. The function's plan has no other path:
// when the scans give up, the function reads the table as usual, and so fills the cache.
#pragma once

#include <exception>
#include <map>

#include "core/index/search.h"
#include "pg/call/backend_call.h"
#include "pg/index/scan_control.h"

namespace pgp::pg {

struct ScanHints : Immovable {
  // Candidates for the patterns that follow, from the same pass.
  struct Ahead {
    size_t first_pattern = 0;
    std::vector<std::optional<index::Candidates>> candidates;
  };

  explicit ScanHints(BackendCall& own_call)
      : call(own_call), outer_(std::exchange(innermost, this)) {}
  ~ScanHints() { innermost = outer_; }

  // Null for a scan that belongs to no such plan.
  static ScanHints* of(Datum order_argument) {
    return innermost != nullptr && innermost->argument == order_argument ? innermost : nullptr;
  }

  BackendCall& call;
  std::span<const double> patterns;  // end to end
  size_t pattern = 0;                // the one that is searched now
  Datum argument = 0;                // and its packed form
  size_t k = 0;
  double radius = match::kInfinity;  // the scans end beyond it
  Allowance allowance;
  bool needs_complete_rows = false;
  // C++ exceptions cannot unwind through the executor, so run_plan() rethrows this one afterwards.
  std::exception_ptr start_over;

  std::map<std::string, Ahead> ahead;  // by index and filter
  // If not null, where each index's scans list the tuples that they return. When `replays` is true,
  // the scans return just those again.
  std::map<Oid, Buffer<uint64_t>>* returned = nullptr;
  bool replays = false;

 private:
  static inline ScanHints* innermost = nullptr;
  ScanHints* outer_;
};

}  // namespace pgp::pg
