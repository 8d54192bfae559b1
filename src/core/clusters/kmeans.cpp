// Lloyd's rounds, with Hamerly's bounds (2010) to pass over the points that cannot have moved.
#include <atomic>
#include <bit>

#include "core/clusters/means.h"
#include "core/clusters/seeding.h"
#include "core/exec/sort.h"

namespace pgp::clusters {
namespace {

class Lloyd {
 public:
  Lloyd(const Context& context, const Points& points, NearestCentres& nearest,
        Buffer<double> centres)
      : context_(context),
        call_(context.call),
        points_(points),
        nearest_(nearest),
        width_(points.rows().width),
        k_(centres.size() / width_),
        numbers_(std::move(centres)),
        assignments_(filled_buffer<Assignment>(call_, points.count(), {kNoRow, kInfinity, 0})),
        have_changed_(k_, 0) {
    normalise_centres(context, numbers_, width_);
    centres_ = std::make_unique<CentreRows>(call_, numbers_, width_);
  }

  void run(size_t max_rounds) {
    Buffer<RowNumber> doubtful = iota_buffer<RowNumber>(call_, points_.count());
    for (size_t round = 0;; ++round) {
      call_.begin_phase(concat("round ", round + 1));
      if (!assign(doubtful) || round == max_rounds) return;
      doubtful = loosen_bounds(move_centres());
    }
  }

  // With `keeps_order`, clusters are numbered as their centres are, and may be empty.
  Partition result(bool keeps_order) const {
    Buffer<double> distances(points_.count());
    for_each_measuring(context_, centres_->table().rows, points_.rows(), points_.count(), 1,
                       [&](size_t point, match::DistanceComputer& computer) {
                         computer.set_query(point);
                         distances[point] = computer.distance_to(assignments_[point].centre);
                       });
    Buffer<Membership> members = list_members(call_, points_, [&](size_t, RowNumber point) {
      return std::pair(assignments_[point].centre + (keeps_order ? 1 : 0), distances[point]);
    });
    Centres centres;
    if (keeps_order) {
      append_in_chunks<double>(call_, centres.numbers, numbers_);
    } else {
      const Buffer<uint32_t> clusters = number_clusters(call_, k_, members);
      centres.numbers.resize(std::ranges::max(clusters) * width_);
      for (size_t centre = 0; centre < k_; ++centre) {
        call_.check();
        if (clusters[centre] == kNoise) continue;
        std::copy_n(&numbers_[centre * width_], width_,
                    &centres.numbers[(clusters[centre] - 1) * width_]);
      }
    }
    centres.sizes.assign(centres.numbers.size() / width_, 0);
    for_each_in_order(call_, members.size(),
                      [&](size_t rank) { ++centres.sizes[members[rank].cluster - 1]; });
    return {std::move(members), std::move(centres)};
  }

 private:
  // Returns whether any point has moved.
  bool assign(std::span<const RowNumber> chosen) {
    std::ranges::fill(have_changed_, 0);
    const auto mark = [&](RowNumber centre) {
      const std::atomic_ref flag(have_changed_[centre]);
      if (flag.load(std::memory_order_relaxed) == 0) flag.store(1, std::memory_order_relaxed);
    };
    nearest_.assign(centres_->table(), chosen, [&](RowNumber point, const Assignment& found) {
      const RowNumber before = std::exchange(assignments_[point], found).centre;
      if (before == found.centre) return;
      mark(found.centre);
      if (before != kNoRow) mark(before);
    });
    return std::ranges::count(have_changed_, 1) > 0;
  }

  // Returns at least the span by which each centre has moved.
  Buffer<double> move_centres() {
    const std::span<const RowNumber> order = points_.in_order();
    const Buffer<RowNumber> places = numbers_where(call_, order.size(), [&](size_t place) {
      return have_changed_[assignments_[order[place]].centre] != 0;
    });
    members_.resize(places.size());
    for_each_on_threads(call_, places.size(), [&](size_t i) {
      members_[i] = {assignments_[order[places[i]]].centre, order[places[i]]};
    });
    radix_sort(call_, members_, std::bit_width(k_ - 1),
               [](const Labelled& member) { return member.centre; });
    move_to_means(context_, points_, members_, numbers_);

    Buffer<double> moves(k_);
    call_.parallel_ranges(k_, ceil_div(16384, width_), [&](size_t begin, size_t end, unsigned) {
      for (size_t centre = begin; centre < end; ++centre) {
        const std::span from(centres_->table().rows.numbers<double>(centre), width_);
        const std::span to(&numbers_[centre * width_], width_);
        moves[centre] =
            have_changed_[centre] != 0 ? nearest_.above(span_between(context_.space, from, to)) : 0;
      }
    });
    centres_ = std::make_unique<CentreRows>(call_, numbers_, width_);
    return moves;
  }

  // Returns the points whose bounds no longer show which centre is the nearest.
  Buffer<RowNumber> loosen_bounds(Buffer<double> moves) {
    const size_t farthest = std::ranges::max_element(moves) - moves.begin();
    const double longest = std::exchange(moves[farthest], 0);
    const double next_longest = std::ranges::max(moves);
    moves[farthest] = longest;
    return numbers_where(call_, points_.count(), [&](size_t point) {
      Assignment& assignment = assignments_[point];
      assignment.own += moves[assignment.centre];
      assignment.others -= assignment.centre == farthest ? next_longest : longest;
      return !(assignment.own < assignment.others);
    });
  }

  const Context& context_;
  Call& call_;
  const Points& points_;
  NearestCentres& nearest_;
  size_t width_;
  size_t k_;
  Buffer<double> numbers_;
  std::unique_ptr<CentreRows> centres_;  // a copy of those that stays as it is
  Buffer<Assignment> assignments_;
  Buffer<uint8_t> have_changed_;  // whether each centre's points have, in the latest round
  Buffer<Labelled> members_;      // of those centres
};

}  // namespace

Partition kmeans(const Context& context, Processors<Processor>& processors, const Table& table,
                 const KmeansOptions& options, const Table* start) {
  const Points points(context, table);
  if (points.count() == 0) return {};
  NearestCentres nearest(context, processors, points);
  Buffer<double> centres =
      start != nullptr
          ? numbers_of(context.call, start->rows, rows_by_id(context, *start))
          : numbers_of(context.call, points.rows(),
                       draw_centres(context, points, nearest, options.k, options.seed));
  Lloyd lloyd(context, points, nearest, std::move(centres));
  lloyd.run(options.max_rounds);
  return lloyd.result(start != nullptr);
}

}  // namespace pgp::clusters
