// Seeded data, and the comparison of any kernel with a search that measures every pair.
#pragma once

#include <functional>
#include <random>
#include <string>

#include "core/match/search.h"
#include "match/oracle.h"
#include "support/test_call.h"

namespace pgp::match::test {

using pgp::test::On;
using pgp::test::TestCall;

inline constexpr Code kNominalValues = 4;

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  // In [0, 1), and exact as a float.
  double uniform() { return std::ldexp(static_cast<double>(random_() >> 8), -24); }
  bool chance(double share) { return uniform() < share; }
  // The ids are distinct and in no order.
  Examples examples(size_t count, size_t width, const std::function<double()>& number);
  Examples uniform_examples(size_t count, size_t width) {
    return examples(count, width, [this] { return uniform(); });
  }
  void add_nominals(Examples& examples, size_t count);
  void punch_holes(Examples& examples, double share);

 private:
  std::mt19937 random_;
};

void append(FeatureTable& table, const Example& example);
std::unique_ptr<FeatureTable> table_of(const Examples& examples, bool is_double);

struct Variant {
  On device;
  Kernel kernel;
};

Processors<Processor> processors_for(Call& call, Kernel kernel);

struct Scenario {
  Examples table;
  Examples queries;
  MetricOptions options{};
  Goal goal{.k = 5};
  bool is_double = false;
};

// A scenario as the product sees it.
struct Prepared {
  Prepared(Call& call, const Scenario& scenario);

  std::unique_ptr<FeatureTable> table;
  std::unique_ptr<FeatureTable> queries;
  Space space;
  Problem problem;
};

// Runs once for each kernel of each processor.
class KernelTest : public testing::TestWithParam<Variant> {
 protected:
  void SetUp() override {
    if (GetParam().device == On::kGpu) {
      SKIP_WITHOUT_GPU();
    }
  }

  // Expects the very rows and bits that measuring every pair gives. Returns the kernels that ran.
  static std::string expect_exact(const Scenario& scenario,
                                  const Settings& settings = pgp::test::kTestSettings);
};

std::string variant_name(const testing::TestParamInfo<Variant>& info);

#define FOR_EVERY_VARIANT(suite)                                                           \
  INSTANTIATE_TEST_SUITE_P(                                                                \
      Match, suite,                                                                        \
      testing::Values(Variant{On::kCpu, Kernel::kScan}, Variant{On::kCpu, Kernel::kTiled}, \
                      Variant{On::kGpu, Kernel::kScan}, Variant{On::kGpu, Kernel::kTiled}, \
                      Variant{On::kGpu, Kernel::kTensor}),                                 \
      variant_name)

// Boxes serve only rows of numbers.
#define FOR_BOXES(suite)                                                                     \
  INSTANTIATE_TEST_SUITE_P(                                                                  \
      Boxes, suite,                                                                          \
      testing::Values(Variant{On::kCpu, Kernel::kBoxes}, Variant{On::kGpu, Kernel::kBoxes}), \
      variant_name)

}  // namespace pgp::match::test
