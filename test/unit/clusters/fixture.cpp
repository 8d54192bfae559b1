#include "clusters/fixture.h"

#include <map>

#include "cpu/families.h"
#include "cuda/families.h"

namespace pgp::clusters::test {
namespace {

void add_numbers(match::FeatureTable& table, std::vector<double> numbers) {
  if (table.is_packed) {
    for (double& number : numbers) number = std::fmod(number, 2);
    match::pack_bits(numbers, table.next_numbers<match::BitWord>());
  } else if (table.is_double) {
    std::ranges::copy(numbers, table.next_numbers<double>());
  } else {
    std::ranges::copy(numbers, table.next_numbers<float>());
  }
}

std::vector<size_t> usable_by_id(const match::Space& space, const match::Rows& rows) {
  std::map<int64_t, size_t> usable;
  for (size_t row = 0; row < rows.count; ++row) {
    match::DistanceComputer computer(space, rows, rows);
    computer.set_query(row);
    if (!std::isnan(computer.distance_to(row))) usable[rows.ids[row]] = row;
  }
  std::vector<size_t> sorted;
  sorted.reserve(usable.size());
  for (const auto& each : usable) sorted.push_back(each.second);
  return sorted;
}

}  // namespace

Numbers grouped_numbers(unsigned seed, size_t rows, size_t width, size_t groups, int spread) {
  std::mt19937 random(seed);
  const auto near = [&](std::vector<double> row, int reach) {
    for (double& number : row) number += static_cast<double>(random() % (reach + 1));
    return row;
  };
  const auto anywhere = [&] { return near(std::vector<double>(width), 12 * spread); };
  Numbers centres(groups);
  std::ranges::generate(centres, anywhere);
  Numbers numbers(rows);
  for (std::vector<double>& row : numbers) {
    const size_t group = random() % groups;
    row = random() % 10 == 0 ? anywhere()
                             : near(centres[group], group % 2 == 0 ? spread : spread / 2);
  }
  return numbers;
}

std::unique_ptr<match::FeatureTable> table_of(const Scenario& scenario, unsigned shuffle) {
  const match::MetricInfo& metric = match::info_of(scenario.options.metric);
  auto table = std::make_unique<match::FeatureTable>();
  table->is_packed = metric.takes_bits();
  table->is_double = scenario.is_double && !table->is_packed;
  if (metric.is_mixed) table->cardinalities = {3};
  std::vector<size_t> order(scenario.numbers.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(shuffle));
  for (const size_t position : order) {
    std::vector<double> numbers = scenario.numbers[position];
    table->width = numbers.size();
    if (metric.is_mixed) {
      const auto first = static_cast<Code>(numbers[0]);
      table->codes.push_back(first % 7 == 0 ? kNoCode : first % 3);
      if (first % 7 == 0) numbers[0] = NAN;
      table->incomplete_rows += first % 7 == 0 ? 1 : 0;
    }
    add_numbers(*table, numbers);
    table->add_row(id_at(position));
  }
  return table;
}

Scenario scenario_with_few_repeats(Metric metric) {
  constexpr size_t kWidth = 420;
  Numbers numbers = grouped_numbers(11, 320, kWidth, 5, 3);
  for (size_t i = 0; i < 12; ++i) numbers[300 - 7 * i] = numbers[i / 8];
  for (size_t i = 20; i < 23; ++i) numbers[i].assign(kWidth, 0);
  return {numbers, {.metric = metric}, true};
}

std::vector<Scenario> scenarios_of_every_metric(unsigned seed, size_t rows) {
  std::vector<Scenario> scenarios;
  for (const match::MetricInfo& metric : match::kMetrics) {
    if (!is_symmetric(metric.metric)) continue;
    const size_t width = metric.takes_bits() ? 14 : 3 + ++seed % 2 * 7;
    Scenario scenario{grouped_numbers(seed, rows, width, 5, 3), {metric.metric}, seed % 3 == 0};
    for (size_t i = 0; i < 9; ++i) scenario.numbers[i * 11].assign(width, 0);
    for (size_t i = 0; i < 9; ++i) scenario.numbers[i * 11 + 1] = scenario.numbers[2];
    scenarios.push_back(scenario);
    if (metric.is_divergence || metric.takes_bits() || seed % 2 == 0) continue;
    scenario.options.scale = match::Scale::kZscore;
    scenarios.push_back(scenario);
  }
  return scenarios;
}

Clustering::Clustering(On device, const Scenario& scenario, unsigned shuffle,
                       const Settings& settings)
    : call(device, settings),
      rows(table_of(scenario, shuffle)),
      space(call, scenario.options, *rows, false),
      context{call, space,
              [this] {
                return Processors<match::Processor>(
                    call, [this] { return cpu::make_match_processor(call); },
                    [this] { return gpu::make_match_processor(call, {}); });
              }},
      processors(
          call, [this] { return cpu::make_cluster_processor(call); },
          [this] { return gpu::make_cluster_processor(call); }) {}

Distances::Distances(const match::Space& space, const match::Rows& table,
                     const match::Rows& queries) {
  match::DistanceComputer computer(space, table, queries);
  const std::vector<size_t> rows = usable_by_id(space, table);
  for (const size_t query : usable_by_id(space, queries)) {
    ids.push_back(queries.ids[query]);
    computer.set_query(query);
    between.emplace_back();
    for (const size_t row : rows) between.back().push_back(computer.distance_to(row));
  }
}

void expect_members(std::span<const Membership> found, const std::vector<int64_t>& ids,
                    const std::vector<int>& labels, const std::vector<double>& measures) {
  ASSERT_EQ(found.size(), ids.size());
  std::map<int, uint32_t> numbers;
  for (size_t i = 0; i < ids.size(); ++i) {
    const uint32_t cluster =
        labels[i] < 0 ? kNoise : numbers.emplace(labels[i], numbers.size() + 1).first->second;
    ASSERT_EQ(found[i].id, ids[i]);
    ASSERT_EQ(found[i].cluster, cluster) << "id " << ids[i];
    ASSERT_EQ(found[i].measure, measures[i]) << "id " << ids[i];
  }
}

}  // namespace pgp::clusters::test
