// Greedy k-means++ (Arthur and Vassilvitskii, 2007), with a pass over the points for each batch of
// centres and not for each trial.
//
// A batch draws a pool of points, each with a chance in proportion to its cost, the squared span to
// its nearest centre so far. Some of the pool are trials. The share of the pool's costs that a
// trial would save estimates the share of all costs, and the best trials become centres one by one.
#include "core/clusters/seeding.h"

#include <random>

namespace pgp::clusters {
namespace {

class Seeding {
 public:
  Seeding(const Context& context, const Points& points, NearestCentres& nearest, uint64_t seed)
      : context_(context),
        call_(context.call),
        points_(points),
        nearest_(nearest),
        random_(seed),
        spans_(points.count()) {
    // A row without a direction is as far from itself as from any other, and is of no use.
    const bool is_cosine = context.space.metric() == match::Metric::kCosine;
    for_each_measuring(context, points.rows(), points.rows(), points.count(), 1,
                       [&](size_t point, match::DistanceComputer& computer) {
                         if (is_cosine) computer.set_query(point);
                         spans_[point] =
                             is_cosine && computer.distance_to(point) == 1 ? 0 : DBL_MAX;
                       });
  }

  Buffer<RowNumber> draw(size_t k) {
    constexpr size_t kLargestBatch = 256;
    Buffer<RowNumber> centres = draw_pool(1);
    if (centres.empty()) centres.push_back(points_.in_order()[0]);
    for (size_t known = 0; known < centres.size() && centres.size() < k;) {
      call_.begin_phase("drawing centres");
      call_.set_progress(static_cast<double>(centres.size()) / static_cast<double>(k));
      shorten_spans(std::span(centres).subspan(std::exchange(known, centres.size())));
      add_batch(std::min({known, kLargestBatch, k - known}), centres);
    }
    return centres;
  }

 private:
  // Empty if no point has a cost.
  Buffer<RowNumber> draw_pool(size_t size) {
    double longest = 0;
    for_each_in_order(call_, spans_.size(),
                      [&](size_t i) { longest = std::max(longest, spans_[i]); });
    if (longest == 0) return {};
    Buffer<double> totals(points_.count());
    double total = 0;
    for_each_in_order(call_, points_.count(), [&](size_t i) {
      const RowNumber point = points_.in_order()[i];
      const double span = spans_[point] / longest;
      totals[i] = total += static_cast<double>(points_.weight(point)) * span * span;
    });
    Buffer<RowNumber> pool(size);
    for (RowNumber& point : pool) {
      const double share = std::ldexp(static_cast<double>((random_() >> 11) + 1), -53);
      point = points_.in_order()[std::ranges::lower_bound(totals, share * total) - totals.begin()];
    }
    return pool;
  }

  void shorten_spans(std::span<const RowNumber> added) {
    const CentreRows centres(call_, numbers_of(call_, points_.rows(), added), points_.rows().width);
    const Buffer<RowNumber> chosen =
        numbers_where(call_, points_.count(), [&](size_t point) { return spans_[point] > 0; });
    Buffer<RowNumber> nearest(points_.count());
    nearest_.assign(centres.table(), chosen, [&](RowNumber point, const Assignment& assignment) {
      nearest[point] = assignment.centre;
    });
    for_each_measuring(context_, centres.table().rows, points_.rows(), chosen.size(), 1,
                       [&](size_t i, match::DistanceComputer& computer) {
                         computer.set_query(chosen[i]);
                         const double distance = computer.distance_to(nearest[chosen[i]]);
                         spans_[chosen[i]] =
                             std::min(spans_[chosen[i]], nearest_.span_of(distance));
                       });
  }

  void add_batch(size_t most, Buffer<RowNumber>& centres) {
    const Buffer<RowNumber> pool = draw_pool(std::max<size_t>(8 * most, 512));
    if (pool.empty()) return;
    const size_t trials = std::max<size_t>(3 * most, 8);
    // For each trial and each of the pool, the share of its cost that the trial would leave.
    Buffer<float> shares(trials * pool.size());
    for_each_measuring(context_, points_.rows(), points_.rows(), shares.size(), 1,
                       [&](size_t i, match::DistanceComputer& computer) {
                         const RowNumber point = pool[i % pool.size()];
                         computer.set_query(pool[i / pool.size()]);
                         const double ratio =
                             nearest_.span_of(computer.distance_to(point)) / spans_[point];
                         shares[i] = static_cast<float>(ratio < 1 ? ratio * ratio : 1);
                       });
    Buffer<float> left(pool.size(), 1);
    const auto saving_of = [&](size_t trial) {
      double saving = 0;
      for (size_t i = 0; i < left.size(); ++i) {
        saving += std::max(0.0F, left[i] - shares[trial * left.size() + i]);
      }
      return saving;
    };
    // A saving only falls, so only the highest has to be brought up to date.
    Buffer<double> savings(trials, kInfinity);
    double saved = 0;
    // Once most costs are gone, the pool no longer shows where the rest are.
    while (most > 0 && saved < 0.75 * static_cast<double>(pool.size())) {
      call_.check();
      const size_t best = std::ranges::max_element(savings) - savings.begin();
      const double saving = saving_of(best);
      if (std::exchange(savings[best], saving) > saving) continue;
      if (saving == 0) break;
      for (size_t i = 0; i < left.size(); ++i) {
        left[i] = std::min(left[i], shares[best * left.size() + i]);
      }
      centres.push_back(pool[best]);
      saved += saving;
      --most;
    }
  }

  const Context& context_;
  Call& call_;
  const Points& points_;
  NearestCentres& nearest_;
  std::mt19937_64 random_;
  Buffer<double> spans_;  // from each point to its nearest centre
};

}  // namespace

Buffer<RowNumber> draw_centres(const Context& context, const Points& points,
                               NearestCentres& nearest, size_t k, uint64_t seed) {
  if (k >= points.count()) return Buffer<RowNumber>(points.in_order());
  return Seeding(context, points, nearest, seed).draw(k);
}

Buffer<double> numbers_of(Call& call, const Rows& rows, std::span<const RowNumber> chosen) {
  Buffer<double> numbers(chosen.size() * rows.width);
  for (size_t i = 0; i < chosen.size(); ++i) {
    call.check();
    match::unpack_row(rows, chosen[i], &numbers[i * rows.width]);
  }
  return numbers;
}

}  // namespace pgp::clusters
