// The best k of rows that come one at a time and are not kept.
#pragma once

#include "core/match/distance.h"
#include "core/match/pattern_rows.h"
#include "core/match/problem.h"

namespace pgp::cpu {

class RowScreen : Immovable {
 public:
  RowScreen(const match::MetricOptions& options, bool rows_are_double,
            std::span<const double> pattern, const match::Goal& goal);

  // Each row is written to this table's next_numbers(), and never added.
  match::FeatureTable& table() { return table_; }
  // False if that row is beyond max_distance, or farther than k of the rows before it.
  bool admits_next_row();

 private:
  match::Rows make_room(bool rows_are_double);
  bool passes_scan() const;

  match::Space space_;
  Buffer<double> pattern_;
  match::PatternRows query_;
  match::FeatureTable table_;
  match::Problem problem_;
  match::DistanceComputer computer_;
  Buffer<float> float_query_;
  Buffer<double> double_query_;
  Buffer<double> distances_;  // a heap with the farthest on top
  double radius_;
};

}  // namespace pgp::cpu
