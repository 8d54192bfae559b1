// The definitions of the manual, by listing every occurrence. It shares no code with the miner.
#pragma once

#include <ostream>
#include <vector>

#include "core/episodes/episodes.h"

namespace pgp::episodes::oracle {

using Episode = std::vector<Code>;

struct Mined {
  Episode episode;
  uint64_t count = 0;
  uint64_t sequences = 0;
  double confidence = 0;

  bool operator==(const Mined&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Mined& mined);

class Oracle {
 public:
  Oracle(std::vector<Record> records, size_t types, const Counting& counting);

  Tally count(const Episode& episode) const;
  // Positions among the sorted distinct rows, one occurrence after the other.
  std::vector<Row> occurrences(const Episode& episode) const;
  // Tries every episode of up to max_size events.
  std::vector<Mined> mine(const MiningRequest& request) const;
  std::vector<Mined> rules(MiningRequest request, double min_confidence) const;

  using Rows = std::vector<Row>;

  // Sorted and distinct.
  const std::vector<Record>& rows() const { return rows_; }
  std::vector<Rows> all_occurrences(const Episode& episode) const;

 private:
  bool later(Row a, Row b) const;
  bool may_follow(Row before, Row row) const;
  void complete(const Episode& episode, Rows& rows, std::vector<Rows>& all) const;
  std::vector<Rows> counted(const std::vector<Rows>& all) const;
  double confidence(const Episode& episode) const;

  std::vector<Record> rows_;
  size_t types_;
  Counting counting_;
};

}  // namespace pgp::episodes::oracle
