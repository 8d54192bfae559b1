// The nearest centre of each point, for k-means and for its start.
#pragma once

#include "core/clusters/points.h"
#include "core/clusters/screening.h"
#include "core/match/quantizer.h"

namespace pgp::clusters {

// Centres are rows of doubles in the units of the input.
class CentreRows : public Input {
 public:
  CentreRows(Call& call, std::span<const double> numbers, uint32_t width);

  Table table() const { return {rows_, this}; }
  size_t bytes() const override { return numbers_.bytes() + ids_.bytes(); }

 private:
  Buffer<double> numbers_;
  Buffer<int64_t> ids_;
  Rows rows_;
};

// Bounds are kept on spans, which obey the triangle inequality. A span is an l2 distance, or under
// cosine that between the two unit vectors.
struct Assignment {
  RowNumber centre;  // the nearest, and the first among equals
  double own;        // no less than the span to it
  double others;     // no more than the span to any other
};

class NearestCentres {
 public:
  NearestCentres(const Context& context, Processors<Processor>& processors, const Points& points);

  double span_of(double distance) const { return is_cosine_ ? std::sqrt(2 * distance) : distance; }
  // These leave room for all rounding: where above(a) < below(b), a's distance is less than b's.
  double above(double span) const { return span * (1 + kMargin) + margin_; }
  double below(double span) const { return std::min(span, DBL_MAX) * (1 - kMargin) - margin_; }

  // Calls take(point, assignment) for each of the `chosen` points, on any thread.
  using Take = FunctionRef<void(RowNumber, const Assignment&)>;
  void assign(const Table& centres, std::span<const RowNumber> chosen, Take take);

 private:
  static constexpr double kMargin = 0x1p-30;

  std::shared_ptr<Directions> directions_of(const Rows& rows) const;
  bool can_screen(const Rows& centres);
  Cost screening_cost(size_t points, size_t centres) const;
  // Returns the points that it leaves undecided.
  Buffer<RowNumber> screen(const Rows& centres, const Directions& directions,
                           std::span<const RowNumber> chosen, Take take);
  void search(const Table& centres, std::span<const RowNumber> chosen, Take take) const;

  const Context& context_;
  Processors<Processor>& processors_;
  const Points& points_;
  match::QuantizerPlan plan_;  // for its origin and its scale
  bool is_cosine_;
  double margin_;
  std::string variant_;
  std::shared_ptr<const Directions> directions_;  // of the points
  Buffer<Podium> podiums_;  // kept between rounds, since fresh pages are slow to clear
};

}  // namespace pgp::clusters
