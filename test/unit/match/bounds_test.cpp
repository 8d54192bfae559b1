// The error bounds themselves, on pairs that a search would seldom put to the test.
#include <cmath>

#include "core/match/quantizer.h"
#include "match/fixture.h"

namespace pgp::match::test {
namespace {

// To the 11 bits of half precision, with its subnormals.
double round_to_half(double value) {
  const int last_place = std::max(value == 0 ? 0 : std::ilogb(value), -14) - 10;
  return std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
}

// Every addition is rounded up, which is the worst that a kernel's sum can do to a near row.
float highest_product(std::span<const float> query, std::span<const float> row, float bias) {
  float sum = bias;
  for (size_t i = 0; i < query.size() && std::isfinite(sum); ++i) {
    const double exact = sum + static_cast<double>(query[i]) * row[i];
    sum = static_cast<float>(exact);
    if (sum < exact) sum = std::nextafter(sum, HUGE_VALF);
  }
  return sum;
}

// Returns the largest share of the allowed error that a pair used.
double expect_half_products_within_bound(const Scenario& scenario) {
  TestCall call;
  const Prepared prepared(call, scenario);
  const Problem& problem = prepared.problem;
  const QuantizerPlan plan(call, problem.space, problem.table, Arithmetic::kHalfProduct);
  const auto store_in = [](std::vector<float>& columns) {
    return [&columns](uint32_t column, double value) -> double {
      return columns[column] = static_cast<float>(round_to_half(value));
    };
  };
  DistanceComputer computer(problem.space, problem.table, problem.queries);
  double used = 0;
  for (size_t query = 0; query < problem.queries.count; ++query) {
    std::vector<float> u(plan.quantizer().width);
    const Tolerance bound =
        plan.quantizer().quantize_query<OneLane>(problem.queries, query, store_in(u));
    computer.set_query(query);
    for (size_t row = 0; row < problem.table.count && bound.is_usable; ++row) {
      std::vector<float> v(u.size());
      const QuantizedRow quantized =
          plan.quantizer().quantize_row<OneLane>(problem.table, row, store_in(v));
      const double distance = computer.distance_to(row);
      if (!std::isfinite(distance) || !std::isfinite(quantized.bias)) continue;
      const float score = highest_product(u, v, quantized.bias);
      const double ideal = bound.ideal(distance);
      used =
          std::max(used, (score + bound.offset - ideal) / bound.error(ideal, quantized.max_norm));
      EXPECT_LE(score, bound.highest_score(distance, quantized.max_norm));
      EXPECT_LT(bound.least_distance(score, quantized.max_norm), distance);
    }
  }
  return used;
}

TEST(Bounds, HoldForHalfPrecisionProductsAndAreNotIdle) {
  Generator random(21);
  for (const MetricInfo& info : kMetricsOfNumbers) {
    if (info.form != Form::kSquares && info.form != Form::kProduct) continue;
    double used = 0;
    for (const size_t width : {1, 2, 3, 40}) {
      for (const double offset : {0.0, 1000.0}) {
        const auto number = [&] { return offset + std::pow(random.uniform(), 4) * 100; };
        Scenario scenario{random.examples(150, width, number), {}, {info.metric}, {}, true};
        if (info.is_mixed) random.add_nominals(scenario.table, 2);
        scenario.queries.assign(scenario.table.begin(), scenario.table.begin() + 30);
        used = std::max(used, expect_half_products_within_bound(scenario));
      }
    }
    EXPECT_GT(used, 0.2) << info.name;
  }
}

}  // namespace
}  // namespace pgp::match::test
