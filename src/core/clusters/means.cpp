#include "core/clusters/means.h"

namespace pgp::clusters {
namespace {

double sum_of_squares(std::span<const double> values) {
  std::array<double, 4> sums{};
  size_t i = 0;
  for (; i + sums.size() <= values.size(); i += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); ++lane)
      sums[lane] += values[i + lane] * values[i + lane];
  }
  for (; i < values.size(); ++i) sums[0] += values[i] * values[i];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

// Returns the length, after bringing values that are too large or too small for it into range. 0 if
// they have no direction.
double moderate_length(std::span<double> values) {
  const double squares = sum_of_squares(values);
  if (squares > 1e-200 && squares < 1e200) return std::sqrt(squares);
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  if (largest == 0 || largest == kInfinity) return 0;
  for (double& value : values) value /= largest;
  return std::sqrt(sum_of_squares(values));
}

void apply_scale(const match::Space& space, std::span<double> values) {
  for (size_t i = 0; i < space.columns().size(); ++i)
    values[i] = space.columns()[i].scaled(values[i]);
}

// Writes the unit vector along the scaled `values`, in the units of the input, if there is one.
void write_direction(const match::Space& space, std::span<double> values, double* centre) {
  const double length = moderate_length(values);
  if (length == 0) return;
  for (size_t i = 0; i < values.size(); ++i) centre[i] = values[i] / length;
  for (size_t i = 0; i < space.columns().size(); ++i) {
    const match::ColumnFit& fit = space.columns()[i];
    centre[i] = std::clamp(fit.shift + centre[i] * fit.spread / fit.factor, -DBL_MAX, DBL_MAX);
  }
}

template <class T>
void add_times(const T* values, double factor, size_t width, double* __restrict sums) {
  for (size_t i = 0; i < width; ++i) sums[i] += factor * values[i];
}

class Means {
 public:
  Means(const Context& context, const Points& points)
      : context_(context),
        points_(points),
        rows_(points.rows()),
        is_cosine_(context.space.metric() == match::Metric::kCosine) {}

  // Sets `sums` to the members' sum times `factor`, and returns their weight.
  size_t sum(std::span<const Labelled> members, double factor, std::span<double> sums) const {
    std::ranges::fill(sums, 0);
    Buffer<double> values(is_cosine_ ? rows_.width : 0);
    size_t total = 0;
    for (size_t i = 0; i < members.size(); ++i) {
      if (i % 64 == 0) context_.call.check();
      if (i + 4 < members.size()) rows_.prefetch(members[i + 4].point);
      const RowNumber point = members[i].point;
      total += points_.weight(point);
      const double weight = factor * static_cast<double>(points_.weight(point));
      if (is_cosine_) {
        match::unpack_row(rows_, point, values.data());
        apply_scale(context_.space, values);
        const double length = moderate_length(values);
        if (length > 0) add_times(values.data(), weight / length, rows_.width, sums.data());
      } else if (rows_.is_double) {
        add_times(rows_.numbers<double>(point), weight, rows_.width, sums.data());
      } else {
        add_times(rows_.numbers<float>(point), weight, rows_.width, sums.data());
      }
    }
    return total;
  }

  void write_centre(std::span<const Labelled> members, std::span<double> sums, size_t weight,
                    double* centre) const {
    if (is_cosine_) return write_direction(context_.space, sums, centre);
    // Multiplying and dividing might not bring the row back.
    if (members.size() == 1) return match::unpack_row(rows_, members[0].point, centre);
    for (size_t i = 0; i < sums.size(); ++i) centre[i] = sums[i] / static_cast<double>(weight);
    if (std::ranges::all_of(sums, [](double sum) { return std::isfinite(sum); })) return;
    sum(members, 1 / static_cast<double>(weight), sums);
    for (size_t i = 0; i < sums.size(); ++i) {
      if (!std::isfinite(centre[i])) centre[i] = std::clamp(sums[i], -DBL_MAX, DBL_MAX);
    }
  }

 private:
  const Context& context_;
  const Points& points_;
  const Rows& rows_;
  bool is_cosine_;
};

}  // namespace

void move_to_means(const Context& context, const Points& points, std::span<const Labelled> members,
                   std::span<double> centres) {
  Call& call = context.call;
  const size_t width = points.rows().width;
  // A large cluster is summed in pieces, whose size must not depend on the threads.
  const size_t piece_size = 64 + 131072 / (width + 16);
  Buffer<size_t> starts;        // of each piece among the members
  Buffer<size_t> first_pieces;  // of each centre
  for (auto at = members.begin(); at != members.end();) {
    call.check();
    const auto end = std::ranges::upper_bound(at, members.end(), at->centre, {}, &Labelled::centre);
    first_pieces.push_back(starts.size());
    for (; at != end; at += std::min<ptrdiff_t>(end - at, static_cast<ptrdiff_t>(piece_size))) {
      starts.push_back(at - members.begin());
    }
  }
  const size_t pieces = starts.size();
  first_pieces.push_back(pieces);
  starts.push_back(members.size());
  const auto members_of = [&](size_t first, size_t end) {
    return members.subspan(starts[first], starts[end] - starts[first]);
  };

  const Means means(context, points);
  Buffer<double> sums(pieces * width);
  Buffer<size_t> weights(pieces);
  const auto sums_of = [&](size_t piece) { return std::span(&sums[piece * width], width); };
  call.parallel_for(pieces, [&](size_t piece, unsigned) {
    weights[piece] = means.sum(members_of(piece, piece + 1), 1, sums_of(piece));
  });
  call.parallel_for(first_pieces.size() - 1, [&](size_t i, unsigned) {
    const size_t first = first_pieces[i];
    for (size_t piece = first + 1; piece < first_pieces[i + 1]; ++piece) {
      call.check();
      add_times(sums_of(piece).data(), 1, width, sums_of(first).data());
      weights[first] += weights[piece];
    }
    const std::span<const Labelled> own = members_of(first, first_pieces[i + 1]);
    means.write_centre(own, sums_of(first), weights[first], &centres[own[0].centre * width]);
  });
}

double span_between(const match::Space& space, std::span<const double> from,
                    std::span<const double> to) {
  long double squares = 0;
  if (space.metric() == match::Metric::kCosine) {
    Buffer<double> left(from);
    Buffer<double> right(to);
    apply_scale(space, left);
    apply_scale(space, right);
    const double left_length = moderate_length(left);
    const double right_length = moderate_length(right);
    if (left_length == 0 || right_length == 0) return 2;
    for (size_t i = 0; i < from.size(); ++i) {
      const double difference = left[i] / left_length - right[i] / right_length;
      squares += difference * difference;
    }
  } else {
    for (size_t i = 0; i < from.size(); ++i) {
      const match::ColumnFit fit =
          space.columns().empty() ? match::ColumnFit{} : space.columns()[i];
      const long double difference = fit.difference(fit.filled(from[i]), fit.filled(to[i]));
      squares += difference * difference;
    }
  }
  return static_cast<double>(std::sqrt(squares));
}

void normalise_centres(const Context& context, std::span<double> centres, size_t width) {
  if (context.space.metric() != match::Metric::kCosine) return;
  Buffer<double> values;
  for (size_t start = 0; start < centres.size(); start += width) {
    context.call.check();
    values.assign(centres.subspan(start, width));
    apply_scale(context.space, values);
    write_direction(context.space, values, &centres[start]);
  }
}

}  // namespace pgp::clusters
