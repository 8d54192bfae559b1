#include "cpu/match/row_screen.h"

#include "core/match/scan_query.h"
#include "cpu/match/bit_kernels.h"
#include "cpu/match/scan.h"

namespace pgp::cpu {

RowScreen::RowScreen(const match::MetricOptions& options, bool rows_are_double,
                     std::span<const double> pattern, const match::Goal& goal)
    : space_(options, rows_are_double),
      pattern_(pattern),
      query_(options.metric, pattern_, pattern_.size()),
      problem_{space_, make_room(rows_are_double), query_.rows(), goal},
      computer_(space_, problem_.table, problem_.queries),
      radius_(goal.max_distance) {
  computer_.set_query(0);
  if (table_.is_packed) return;
  constexpr std::array<match::RowNumber, 1> kOnlyQuery{0};
  if (rows_are_double) {
    double_query_ = match::make_scan_queries<double>(problem_, kOnlyQuery);
  } else {
    float_query_ = match::make_scan_queries<float>(problem_, kOnlyQuery);
  }
}

match::Rows RowScreen::make_room(bool rows_are_double) {
  table_.is_double = rows_are_double;
  table_.is_packed = space_.info().takes_bits();
  table_.width = pattern_.size();
  table_.next_numbers<double>();
  return table_.rows();
}

bool RowScreen::passes_scan() const {
  const match::Metric metric = space_.metric();
  match::RowNumber passed = 0;
  if (table_.is_packed) {
    return match::scan_bit_rows(metric, problem_.table, 0, 1, problem_.queries.words(0), radius_,
                                &passed) > 0;
  }
  const void* query =
      table_.is_double ? static_cast<const void*>(double_query_.data()) : float_query_.data();
  return !space_.can_scan() ||
         match::scan_rows(metric, problem_.table, 0, 1, query, radius_, &passed) > 0;
}

bool RowScreen::admits_next_row() {
  if (!passes_scan()) return false;
  const double distance = computer_.distance_to(0);
  if (!(distance <= radius_)) return false;
  const size_t k = problem_.goal.k;
  if (k == match::kEveryRow) return true;
  distances_.push_back(distance);
  std::ranges::push_heap(distances_);
  if (distances_.size() > k) {
    std::ranges::pop_heap(distances_);
    distances_.pop_back();
  }
  if (distances_.size() == k) radius_ = distances_[0];
  return true;
}

}  // namespace pgp::cpu
