// The first pass keeps every pair within its cutoff, and few others.
#include "cpu/prune/first_pass.h"

#include <bit>

#include "support/instruction_sets.h"
#include "support/spectra.h"
#include "support/test_call.h"

namespace pgp::cpu::prune {
namespace {

using test::make_vectors;
using test::Spectrum;
using Vectors = std::vector<std::vector<double>>;

constexpr size_t kRows = PanelLayout::kRows;
constexpr size_t kPanels = 6;

std::vector<float> padded(const Vectors& vectors, const Encoding& encoding) {
  std::vector<float> values(vectors.size() * encoding.padded_columns());
  for (size_t i = 0; i < vectors.size(); ++i) {
    std::ranges::copy(vectors[i], &values[i * encoding.padded_columns()]);
  }
  return values;
}

std::optional<Axes> fit(Call& call, const Vectors& sample) {
  return Axes::fit(call, Encoding{sample[0].size()}.padded_columns(), [&](size_t i, float* values) {
    std::ranges::copy(sample[i % sample.size()], values);
  });
}

double measure_of(Measure measure, const std::vector<double>& query,
                  const std::vector<double>& row) {
  long double sum = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    const long double value = query[i];
    sum += measure == Measure::kDistance ? (value - row[i]) * (value - row[i]) : -value * row[i];
  }
  return static_cast<double>(measure == Measure::kDistance ? std::sqrt(sum) : sum);
}

struct Panels {
  Panels(const Encoding& encoding, const Vectors& rows, const std::array<float, kRows>& errors = {})
      : layout(encoding.layout()), bytes(kPanels * layout.bytes()) {
    const std::vector<float> values = padded(rows, encoding);
    for (size_t panel = 0; panel < kPanels; ++panel) {
      encoding.fill_panel(&values[panel * kRows * encoding.padded_columns()], errors.data(),
                          &bytes[panel * layout.bytes()]);
    }
  }

  std::array<GroupHits, kPanels> hits(const ByteQueries& queries,
                                      const std::array<double, kGroupSize>& cutoffs) const {
    std::array<GroupHits, kPanels> found{};
    queries.test(0, cutoffs, layout, bytes.data(), kPanels, found.data());
    return found;
  }

  PanelLayout layout;
  Buffer<std::byte> bytes;
};

// Each row in turn lies right on the cutoff. Returns the share of the pairs that pass a cutoff at
// the nearest row.
double check_bounds(Call& call, const Encoding& encoding, Measure measure, const Vectors& rows,
                    const Vectors& asked) {
  const Panels panels(encoding, rows);
  const ByteQueries queries(call, encoding, measure, padded(asked, encoding));
  std::array<double, kGroupSize> cutoffs{};
  std::array<double, kGroupSize> lowest{};
  lowest.fill(HUGE_VAL);
  for (size_t row = 0; row < kPanels * kRows; ++row) {
    for (size_t i = 0; i < asked.size(); ++i) {
      cutoffs[i] = measure_of(measure, asked[i], rows[row]);
      lowest[i] = std::min(lowest[i], cutoffs[i]);
    }
    const GroupHits hits = panels.hits(queries, cutoffs)[row / kRows];
    for (size_t i = 0; i < asked.size(); ++i) {
      if ((hits[i] >> row % kRows & 1) != 0) continue;
      ADD_FAILURE() << "row " << row << " is lost to query " << i;
      return 1;
    }
  }
  double passed = 0;
  for (const GroupHits& hits : panels.hits(queries, lowest)) {
    for (size_t i = 0; i < asked.size(); ++i) passed += std::popcount(hits[i]);
  }
  return passed / static_cast<double>(kPanels * kRows * asked.size());
}

void scale(Vectors& vectors, int exponent) {
  for (std::vector<double>& vector : vectors) {
    for (double& value : vector) value = static_cast<float>(std::ldexp(value, exponent));
  }
}

TEST(FirstPass, KeepsEveryPairOnItsCutoff) {
  test::TestCall call;
  for (const size_t width : {67, 300}) {
    // The axes suit only some of the rows.
    const std::optional<Axes> axes = fit(call, make_vectors(Spectrum::kFalling, 500, width, 1));
    ASSERT_TRUE(axes);
    for (const Spectrum spectrum : test::kSpectra) {
      for (const int exponent : {0, -70, -135, 36}) {
        Vectors rows = make_vectors(spectrum, kPanels * kRows, width, 2);
        Vectors asked = make_vectors(spectrum, 7, width, 3);
        // Far queries, zeros, and rows themselves.
        scale(asked, exponent == 0 ? 20 : 0);
        asked.insert(asked.end(), rows.begin() + 95, rows.begin() + 99);
        asked.emplace_back(width, 0);
        scale(rows, exponent);
        scale(asked, exponent);
        for (const Measure measure : {Measure::kDistance, Measure::kNegatedProduct}) {
          SCOPED_TRACE(testing::Message() << static_cast<int>(spectrum) << ' ' << exponent);
          check_bounds(call, {width}, measure, rows, asked);
          check_bounds(call, {width, &*axes}, measure, rows, asked);
        }
      }
    }
  }
}

TEST(FirstPass, KeepsFewOthersOnEveryInstructionSet) {
  const Vectors rows = make_vectors(Spectrum::kFalling, 500, 70, 4);
  test::for_every_byte_product([&] {
    test::TestCall call;
    const std::optional<Axes> axes = fit(call, rows);
    ASSERT_TRUE(axes);
    for (const size_t count : {1, 3, 7, 12}) {
      const Vectors asked = make_vectors(Spectrum::kFalling, count, 70, 5);
      for (const Measure measure : {Measure::kDistance, Measure::kNegatedProduct}) {
        EXPECT_LT(check_bounds(call, {70}, measure, rows, asked), 0.03);
        EXPECT_LT(check_bounds(call, {70, &*axes}, measure, rows, asked), 0.03);
      }
    }
  });
}

// The widths end before, at and after a step of the widest instructions.
TEST(FirstPass, TakesEveryColumnOnceOnEveryInstructionSet) {
  test::for_every_byte_product([&] {
    test::TestCall call;
    for (const size_t width : {36, 64, 68, 128, 188, 260}) {
      SCOPED_TRACE(width);
      const Vectors rows = make_vectors(Spectrum::kFlat, kPanels * kRows, width, 9);
      const Vectors asked = make_vectors(Spectrum::kFlat, kGroupSize - 1, width, 10);
      for (const Measure measure : {Measure::kDistance, Measure::kNegatedProduct}) {
        EXPECT_LT(check_bounds(call, {width}, measure, rows, asked), 0.03);
      }
    }
  });
}

TEST(FirstPass, SumsTheLongestRowsOfFullBytes) {
  constexpr size_t kWidth = 131072;
  test::TestCall call;
  const Encoding encoding{kWidth};
  const Vectors rows(kPanels * kRows, std::vector<double>(kWidth, 1));
  const Panels panels(encoding, rows);
  const ByteQueries queries(call, encoding, Measure::kNegatedProduct,
                            padded({rows[0], rows[0]}, encoding));
  const GroupHits hits = panels.hits(queries, {-1.0 * kWidth, -1.01 * kWidth})[0];
  EXPECT_EQ(hits[0], UINT32_MAX);
  EXPECT_EQ(hits[1], 0U);
}

TEST(FirstPass, KnowsTheRowsThatComeFirstLastAndNowhere) {
  test::TestCall call;
  const Vectors rows = make_vectors(Spectrum::kFlat, kPanels * kRows, 40, 6);
  const Panels panels({40}, rows,
                      {index::kFirstRow.error, index::kLastRow.error, index::kFreeSlot.error});
  for (const Measure measure : {Measure::kDistance, Measure::kNegatedProduct}) {
    const ByteQueries queries(call, {40}, measure, padded({rows[9], rows[9], rows[9]}, {40}));
    const GroupHits hits = panels.hits(queries, {-HUGE_VAL, 1e20, NAN})[1];
    EXPECT_EQ(hits[0], 1U);
    EXPECT_EQ(hits[1], ~6U);
    EXPECT_EQ(hits[2], 0U);
  }
}

TEST(Axes, AreAsManyAsTheSpectrumNeeds) {
  test::TestCall call;
  const auto short_columns = [&](const Vectors& sample) {
    const std::optional<Axes> axes = fit(call, sample);
    return axes ? axes->short_columns() : 0;
  };
  for (const Spectrum spectrum : {Spectrum::kFalling, Spectrum::kLowRank, Spectrum::kOutliers}) {
    EXPECT_EQ(short_columns(make_vectors(spectrum, Axes::kSamples, 256, 7)), 32U);
  }
  Vectors sample = make_vectors(Spectrum::kFlat, Axes::kSamples, 256, 8);
  EXPECT_EQ(short_columns(sample), 0U);
  for (std::vector<double>& vector : sample) std::fill_n(vector.begin(), 176, 0);
  EXPECT_EQ(short_columns(sample), 96U);
  EXPECT_EQ(short_columns({std::vector<double>(256, 0)}), 0U);
}

}  // namespace
}  // namespace pgp::cpu::prune
