#include "engine/jobs/series_jobs.h"

#include "cpu/families.h"
#include "cuda/families.h"

namespace pgp::engine {
namespace {

using series::SeriesSet;

template <class Work>
auto compute(Task& task, const Work& work) {
  return task.compute([&] {
    Call& call = task.call();
    const auto make_gpu = [&] { return gpu::make_series_processor(call); };
    Processors<series::Processor> processors(
        call, [&] { return cpu::make_series_processor(call); }, make_gpu);
    return work(processors);
  });
}

void check(const SeriesSet& set, size_t length, size_t exclusion, series::Scale scale) {
  require(length >= 2 && length <= series::kLongestWindow / set.channels() &&
          exclusion <= INT32_MAX);
  require(set.largest_magnitude() <= largest_value(scale));
}

WindowName name_of(const SeriesSet& set, series::Position position) {
  const Code series = set.series_of(position);
  return {series, position - set.begin(series) + 1, set.time(position)};
}

template <class Row, class Found, class Describe>
Buffer<Row> rows_of(Call& call, const Buffer<Found>& found, const Describe& describe) {
  Buffer<Row> rows(found.size());
  call.parallel_ranges(rows.size(), 1 << 15, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) rows[i] = describe(found[i]);
  });
  return rows;
}

}  // namespace

Buffer<MatchSeries::Row> MatchSeries::run(Task& task) const {
  const auto& input = task.input<SeriesSet>(set);
  const size_t length = search.pattern.size() / input.channels();
  check(input, length, search.exclusion, search.scale);
  require(search.pattern.size() % input.channels() == 0);
  require(search.k > 0 && std::ranges::all_of(search.pattern, [&](double value) {
            return std::abs(value) <= largest_value(search.scale);
          }));
  const Buffer<series::Match> matches = compute(
      task, [&](auto& processors) { return find_matches(task.call(), processors, input, search); });
  return rows_of<Row>(task.call(), matches, [&](const series::Match& match) {
    return Row{name_of(input, match.position), input.time(match.position + length - 1),
               match.distance};
  });
}

Buffer<ProfileSeries::Row> ProfileSeries::run(Task& task) const {
  const auto& input = task.input<SeriesSet>(set);
  const auto& searched = task.input<SeriesSet>(other.value_or(set));
  // A set without points has one channel, whatever the other has.
  require(input.channels() == searched.channels() || searched.longest() == 0);
  for (const SeriesSet* each : {&input, &searched}) {
    check(*each, options.length, options.exclusion, options.scale);
  }
  const Buffer<series::ProfileEntry> entries = compute(task, [&](auto& processors) {
    return profile_of(task.call(), processors, input, other ? &searched : nullptr, options);
  });
  return rows_of<Row>(task.call(), entries, [&](const series::ProfileEntry& entry) {
    return Row{name_of(input, entry.position),
               std::isinf(entry.distance) ? WindowName{} : name_of(searched, entry.nearest),
               entry.distance};
  });
}

DiscoverWindows::Result DiscoverWindows::run(Task& task) const {
  const auto& input = task.input<SeriesSet>(set);
  check(input, options.length, 0, options.scale);
  const uint64_t parts_per_unit = options.clock.step.value_or(series::Step{}).parts_per_unit;
  require(parts_per_unit > 0 && parts_per_unit <= series::Step::kMostParts);
  const series::Findings found = compute(task, [&](auto& processors) {
    return seeks_motifs ? find_motifs(task.call(), processors, cpu::bound_series_windows, input,
                                      options, radius)
                        : find_anomalies(task.call(), processors, input, options);
  });
  const auto describe = [&](const series::Finding& finding) {
    return Row{finding.rank, name_of(input, finding.first), name_of(input, finding.nearest),
               input.time(finding.last), finding.distance};
  };
  return {rows_of<Row>(task.call(), found.rows, describe), found.shortfall};
}

}  // namespace pgp::engine
