#include "match/fixture.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/base/text.h"
#include "cpu/families.h"
#include "cuda/families.h"
#include "cuda/runtime/runtime.h"

namespace pgp::match::test {
namespace {

using Found = std::vector<std::tuple<double, int64_t, RowNumber>>;

Found measure_every_pair(const Problem& problem, size_t query) {
  const auto is_missing = [&](size_t column) {
    return std::isnan(problem.queries.number(query, column));
  };
  for (size_t column = 0; column < problem.queries.width; ++column) {
    if (is_missing(column) && !problem.space.info().is_mixed) return {};
  }
  DistanceComputer computer(problem.space, problem.table, problem.queries);
  computer.set_query(query);
  Found found;
  for (size_t row = 0; row < problem.table.count; ++row) {
    const int64_t id = problem.table.ids[row];
    if (problem.goal.exclude_self && id == problem.queries.ids[query]) continue;
    const double distance = computer.distance_to(row);
    if (distance <= problem.goal.max_distance) found.emplace_back(distance, id, row);
  }
  const size_t kept = std::min(found.size(), problem.goal.k);
  std::partial_sort(found.begin(), found.begin() + kept, found.end());
  found.resize(kept);
  return found;
}

}  // namespace

Examples Generator::examples(size_t count, size_t width, const std::function<double()>& number) {
  Examples made(count);
  for (size_t i = 0; i < count; ++i) made[i].id = static_cast<int64_t>(i) - 7;
  std::shuffle(made.begin(), made.end(), random_);
  for (Example& example : made) {
    std::generate_n(std::back_inserter(example.numbers), width, number);
  }
  return made;
}

void Generator::add_nominals(Examples& examples, size_t count) {
  for (Example& example : examples) {
    for (size_t i = 0; i < count; ++i) example.codes.push_back(random_() % kNominalValues);
  }
}

void Generator::punch_holes(Examples& examples, double share) {
  for (Example& example : examples) {
    for (double& number : example.numbers) number = chance(share) ? NAN : number;
    for (Code& code : example.codes) code = chance(share) ? kNoCode : code;
  }
}

void append(FeatureTable& table, const Example& example) {
  table.width = example.numbers.size();
  table.cardinalities.resize(example.codes.size());
  if (table.is_double) {
    std::ranges::copy(example.numbers, table.next_numbers<double>());
  } else {
    std::ranges::copy(example.numbers, table.next_numbers<float>());
  }
  table.add_row(example.id);
  table.codes.append(example.codes);
  bool is_incomplete = std::ranges::any_of(example.numbers, [](double x) { return std::isnan(x); });
  for (size_t i = 0; i < example.codes.size(); ++i) {
    is_incomplete = is_incomplete || example.codes[i] == kNoCode;
    if (example.codes[i] != kNoCode) table.cardinalities[i] = kNominalValues;
  }
  table.incomplete_rows += is_incomplete ? 1 : 0;
}

std::unique_ptr<FeatureTable> table_of(const Examples& examples, bool is_double) {
  auto table = std::make_unique<FeatureTable>();
  table->is_double = is_double;
  for (const Example& example : examples) append(*table, example);
  return table;
}

Processors<Processor> processors_for(Call& call, Kernel kernel) {
  const auto make_gpu = [&call, kernel] { return gpu::make_match_processor(call, kernel); };
  return {call, [&call, kernel] { return cpu::make_match_processor(call, kernel); }, make_gpu};
}

Prepared::Prepared(Call& call, const Scenario& scenario)
    : table(table_of(scenario.table, scenario.is_double)),
      queries(table_of(scenario.queries, true)),
      space(call, scenario.options, *table, queries->incomplete_rows > 0),
      problem{space, table->rows(), queries->rows(), scenario.goal, table.get(), true} {}

std::string KernelTest::expect_exact(const Scenario& scenario, const Settings& settings) {
  TestCall call(GetParam().device, settings);
  const Prepared prepared(call, scenario);
  const Problem& problem = prepared.problem;
  Processors<Processor> processors = processors_for(call, GetParam().kernel);
  const NeighbourLists lists = find_neighbours(call, problem, processors, false);
  for (size_t query = 0; query < problem.queries.count; ++query) {
    Found found;
    for (const Neighbour& neighbour : lists.of(query)) {
      found.emplace_back(neighbour.distance, problem.table.ids[neighbour.row], neighbour.row);
    }
    const Found expected = measure_every_pair(problem, query);
    EXPECT_EQ(found, expected) << info_of(scenario.options.metric).name << ", query " << query
                               << " of " << problem.queries.count << ", " << problem.table.count
                               << " rows of " << problem.table.width
                               << (scenario.is_double ? " doubles" : " floats");
    if (found != expected) break;
  }
  return comma_list(call.kernels());
}

std::string variant_name(const testing::TestParamInfo<Variant>& info) {
  return concat(info.param.device == On::kCpu ? "cpu_" : "gpu_", name_of(info.param.kernel));
}

}  // namespace pgp::match::test
