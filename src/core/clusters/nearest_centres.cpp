// Screening decides most points by its bounds alone, and nearly all others by two exact distances.
// A search takes what is left, so the answer never depends on how tight the bounds were.
#include "core/clusters/nearest_centres.h"

namespace pgp::clusters {
namespace {

// A vector beyond these lengths, after the plan's scale, would leave the range of a float's square.
constexpr double kShortestVector = 0x1p-40;
constexpr double kLongestVector = 0x1p40;
// Covers the single-precision steps of a score, as a share of the two squared lengths.
constexpr double kScoreError = 0x1p-19;

// Writes the direction, and returns the length.
float round_direction(std::span<const double> vector, int16_t* direction) {
  std::array<double, 2> squares{};
  for (size_t i = 0; i < vector.size(); i += 2) {
    squares[0] += vector[i] * vector[i];
    squares[1] += vector[i + 1] * vector[i + 1];
  }
  const double length = std::sqrt(squares[0] + squares[1]);
  if (!(length >= kShortestVector && length <= kLongestVector)) {
    std::fill_n(direction, vector.size(), 0);
    return length < kShortestVector ? 0 : NAN;
  }
  // A conversion rounds toward zero, so the value is made positive for it.
  constexpr int kOffset = 32768;
  const double factor = Directions::kLength / length;
  for (size_t i = 0; i < vector.size(); ++i) {
    direction[i] =
        static_cast<int16_t>(static_cast<int>(vector[i] * factor + (kOffset + 0.5)) - kOffset);
  }
  return static_cast<float>(length);
}

}  // namespace

CentreRows::CentreRows(Call& call, std::span<const double> numbers, uint32_t width)
    : ids_(iota_buffer<int64_t>(call, numbers.size() / width)) {
  numbers_.reserve(numbers.size() + match::FeatureTable::kPadding / sizeof(double));
  append_in_chunks(call, numbers_, numbers);
  rows_ = {.values = numbers_.data(),
           .ids = ids_.data(),
           .count = ids_.size(),
           .width = width,
           .is_double = true};
}

NearestCentres::NearestCentres(const Context& context, Processors<Processor>& processors,
                               const Points& points)
    : context_(context),
      processors_(processors),
      points_(points),
      plan_(context.call, context.space, points.rows(), match::Arithmetic::kDirect),
      is_cosine_(context.space.metric() == match::Metric::kCosine),
      margin_(is_cosine_ ? 0x1p-16 : DBL_MIN),
      variant_(context.space.signature()) {
  // Scaled values are rounded before they are moved to the origin.
  if (!context.space.columns().empty()) margin_ += 0x1p-48 * plan_.quantizer().centre_length;
}

std::shared_ptr<Directions> NearestCentres::directions_of(const Rows& rows) const {
  const match::Quantizer& quantizer = plan_.quantizer();
  auto made = std::make_shared<Directions>();
  const size_t columns = made->columns = round_up(rows.width, 2);
  made->values.resize(rows.count * columns);
  made->lengths.resize(rows.count);
  touch_on_threads(context_.call, std::span(made->values));
  const auto convert = [&](size_t begin, size_t end, unsigned) {
    Buffer<double> vector(columns, 0);
    for (size_t row = begin; row < end; ++row) {
      const match::Transformed transformed = quantizer.transform.apply<match::OneLane>(
          rows, row, match::Side::kRow,
          [to = vector.data(), origin = quantizer.centre, scale = quantizer.scale](
              uint32_t column, double value) { to[column] = (value - origin[column]) * scale; });
      const float length = round_direction(vector, &made->values[row * columns]);
      made->lengths[row] = transformed.kind == match::Transformed::Kind::kRegular ? length : NAN;
    }
  };
  context_.call.parallel_ranges(rows.count, ceil_div(131072, columns + 8), convert);
  return made;
}

bool NearestCentres::can_screen(const Rows& centres) {
  // Many centres in few columns lie closer together than 16 bits can tell.
  if (centres.width <= 8 && centres.count > 1024) return false;
  if (directions_) return true;
  Call& call = context_.call;
  const auto make = [&]() -> std::shared_ptr<Directions> {
    const size_t bytes = points_.count() * (centres.width + 3) * sizeof(int16_t);
    const bool fits = bytes <= call.available_for(workspace::kDirections);
    return fits ? directions_of(points_.rows()) : nullptr;
  };
  directions_ = points_.table().input->derived().find_or_make<Directions>(call, variant_, make);
  return directions_ != nullptr;
}

Cost NearestCentres::screening_cost(size_t points, size_t centres) const {
  const GpuProfile& gpu = context_.call.gpu_profile();
  const auto columns = static_cast<double>(directions_->columns);
  const auto count = static_cast<double>(points);
  const double pairs = count * static_cast<double>(centres);
  const bool is_resident = points_.table().input->derived().bytes(Location::kGpu) > 0;
  // The CPU's figures were measured on one core with AVX-512.
  return {
      .cpu = (pairs * (columns + 32) * 8e-12 + count * columns * 3e-10) / context_.call.threads(),
      .gpu = 30 * gpu.launch_seconds + pairs * gpu_seconds_per_pair(gpu, directions_->columns) +
             gpu.upload_seconds(count * (sizeof(RowNumber) + sizeof(Podium))),
      .upload = is_resident ? 0 : gpu.upload_seconds(directions_->host_bytes())};
}

Buffer<RowNumber> NearestCentres::screen(const Rows& centres, const Directions& directions,
                                         std::span<const RowNumber> chosen, Take take) {
  Call& call = context_.call;
  Processor& processor = processors_.pick(screening_cost(chosen.size(), centres.count));
  call.note_kernel("nearest centre");
  // Rounding moves a direction by at most half a step in each column.
  const double rounding = 0.501 * std::sqrt(directions.columns) / Directions::kLength;
  const double cosine_error =
      1.01 * (2 * rounding + processor.product_error(directions.columns)) + 0x1p-22;
  constexpr double kUnit = Directions::kLength * Directions::kLength;
  Buffer<CentreTerms> terms(centres.count);
  for_each_on_threads(call, centres.count, [&](size_t centre) {
    const double length = directions.lengths[centre];
    terms[centre] = {static_cast<float>(length * length * (1 - kScoreError)),
                     static_cast<float>(-2 * length / kUnit)};
  });
  podiums_.resize(chosen.size());
  processor.screen({points_.table().input, variant_, *directions_, directions, terms,
                    static_cast<float>(cosine_error * kUnit)},
                   chosen, podiums_);

  const double unit = 1 / plan_.quantizer().scale;
  const auto decide = [&](RowNumber point, const Podium& podium,
                          match::DistanceComputer& computer) -> std::optional<Assignment> {
    const double length = directions_->lengths[point];
    if (std::isnan(length)) return std::nullopt;
    const auto least_span = [&](float score) {
      const double square = std::max(0.0, score + length * length * (1 - kScoreError));
      return below((std::sqrt(square) - 2 * kShortestVector) * unit);
    };
    const double other = directions.lengths[podium.first_centre];
    const double most_square = podium.first + length * length * (1 + kScoreError) +
                               other * (2 * kScoreError * other + 4 * cosine_error * length);
    const Assignment screened{podium.first_centre,
                              above((std::sqrt(most_square) + 2 * kShortestVector) * unit),
                              least_span(podium.second)};
    if (screened.own < screened.others) return screened;

    computer.set_query(point);
    std::pair nearer(computer.distance_to(podium.first_centre), podium.first_centre);
    std::pair farther(computer.distance_to(podium.second_centre), podium.second_centre);
    if (farther < nearer) std::swap(nearer, farther);
    const double own = above(span_of(nearer.first));
    const double rest = least_span(podium.third);
    if (!(own < rest)) return std::nullopt;
    return Assignment{nearer.second, own, std::min(rest, below(span_of(farther.first)))};
  };
  Buffer<uint8_t> are_decided(chosen.size());
  for_each_measuring(context_, centres, points_.rows(), chosen.size(), 1,
                     [&](size_t i, match::DistanceComputer& computer) {
                       const auto assignment = decide(chosen[i], podiums_[i], computer);
                       are_decided[i] = assignment ? 1 : 0;
                       if (assignment) take(chosen[i], *assignment);
                     });
  Buffer<RowNumber> left =
      numbers_where(call, chosen.size(), [&](size_t i) { return are_decided[i] == 0; });
  for_each_on_threads(call, left.size(), [&](size_t i) { left[i] = chosen[left[i]]; });
  return left;
}

void NearestCentres::search(const Table& centres, std::span<const RowNumber> chosen,
                            Take take) const {
  Call& call = context_.call;
  Searcher searcher(context_, centres);
  const size_t batch = call.available_for(workspace::kQueryBatch) / points_.rows().row_bytes() + 1;
  for (size_t done = 0; done < chosen.size(); done += batch) {
    const auto part = chosen.subspan(done, std::min(batch, chosen.size() - done));
    const GatheredRows queries(call, points_.rows(), part);
    searcher.search(queries.table().rows, {2}, [&](size_t i, std::span<const Neighbour> nearest) {
      // Only a value that scaling has made infinite has no distance.
      if (nearest.empty()) return take(part[i], {0, kInfinity, 0});
      take(part[i], {nearest[0].row, above(span_of(nearest[0].distance)),
                     below(nearest.size() > 1 ? span_of(nearest[1].distance) : kInfinity)});
    });
  }
}

void NearestCentres::assign(const Table& centres, std::span<const RowNumber> chosen, Take take) {
  if (chosen.empty()) return;
  if (can_screen(centres.rows)) {
    const auto directions = directions_of(centres.rows);
    if (std::ranges::none_of(directions->lengths,
                             [](float length) { return std::isnan(length); })) {
      return search(centres, screen(centres.rows, *directions, chosen, take), take);
    }
  }
  search(centres, chosen, take);
}

}  // namespace pgp::clusters
