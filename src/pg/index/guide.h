// What a matching function tells the index scans of its own plan, past the executor between them.
#pragma once

#include <exception>
#include <map>

#include "core/index/search.h"
#include "pg/call/backend_call.h"

namespace pgp::pg {

struct Guide : Immovable {
  // Candidates for the patterns that follow, from the same pass.
  struct Ahead {
    size_t first_pattern = 0;
    std::vector<std::optional<index::Candidates>> proposals;
  };

  explicit Guide(BackendCall& own_call) : call(own_call), outer_(std::exchange(innermost, this)) {}
  ~Guide() { innermost = outer_; }

  // Null for a scan that belongs to no such plan.
  static Guide* of(Datum order_argument) {
    return innermost != nullptr && innermost->argument == order_argument ? innermost : nullptr;
  }

  // Returns false once reading the table would be the quicker way.
  bool spend(double cost) {
    allowance -= cost;
    return !has_given_up();
  }
  void give_up() { allowance = -match::kInfinity; }
  bool has_given_up() const { return allowance < 0; }

  BackendCall& call;
  std::span<const double> patterns;  // end to end
  size_t pattern = 0;                // the one that is searched now
  Datum argument = 0;                // and its packed form
  size_t k = 0;
  double radius = match::kInfinity;  // the scans end beyond it
  double allowance = 0;              // in the planner's units
  bool needs_complete_rows = false;
  // It cannot pass through the executor.
  std::exception_ptr start_over;

  std::map<std::string, Ahead> ahead;  // by index and filter
  // If set, the tuples that each index's scans have returned. They return just those in a replay.
  std::optional<std::map<Oid, Buffer<uint64_t>>> returned;
  bool replays = false;

 private:
  static inline Guide* innermost = nullptr;
  Guide* outer_;
};

}  // namespace pgp::pg
