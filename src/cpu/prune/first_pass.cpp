#include "cpu/prune/first_pass.h"

#include <cmath>
#include <cstring>
#include <numeric>

namespace pgp::cpu::prune {
namespace {

constexpr size_t kRows = PanelLayout::kRows;
// Covers the few roundings of a LinearTest, as a share of each term.
constexpr double kMargin = 0x1p-19;
constexpr double kUnderflow = 1e-12;

// Calls take(i, terms, bytes) for each of at most a panel's vectors.
template <class Take>
void encode(const Encoding& encoding, const float* vectors, size_t count, const Take& take) {
  size_t columns = encoding.padded_columns();
  std::array<float, kRows> errors{};
  Buffer<float> short_vectors;
  if (encoding.axes != nullptr) {
    columns = encoding.axes->short_columns();
    short_vectors.resize(count * columns);
    encoding.axes->shorten(vectors, count, short_vectors.data(), errors.data());
    vectors = short_vectors.data();
  }
  Buffer<int8_t> bytes(columns);
  for (size_t i = 0; i < count; ++i) {
    RowTerms terms = round_to_bytes(vectors + i * columns, columns, bytes.data());
    terms.error += errors[i];
    take(i, terms, bytes);
  }
}

}  // namespace

void Encoding::fill_panel(const float* vectors, const float* errors, std::byte* panel) const {
  const PanelLayout own = layout();
  auto* words = const_cast<int32_t*>(own.words(panel));
  encode(*this, vectors, kRows, [&](size_t row, RowTerms terms, const Buffer<int8_t>& bytes) {
    terms.error = (terms.error + errors[row]) * static_cast<float>(1 + kMargin);
    PanelLayout::set_terms(panel, row, terms);
    for (size_t quad = 0; quad < own.quads; ++quad) {
      std::memcpy(&words[quad * kRows + row], &bytes[quad * PanelLayout::kQuad], sizeof(*words));
    }
  });
}

ByteQueries::ByteQueries(Call& call, const Encoding& encoding, Measure measure,
                         std::span<const float> vectors)
    : measure_(measure),
      group_words_(words_in_group(encoding.layout().quads)),
      terms_(vectors.size() / encoding.padded_columns()),
      words_(ceil_div(terms_.size(), kGroupSize) * group_words_),
      sums_(round_up(terms_.size(), kGroupSize), 0) {
  const size_t quads = encoding.layout().quads;
  call.parallel_ranges(terms_.size(), 16 * kGroupSize, [&](size_t begin, size_t end, unsigned) {
    for (size_t first = begin; first < end; first += kGroupSize) {
      int32_t* words = &words_[first / kGroupSize * group_words_];
      std::fill_n(words, group_words_, 0);
      encode(encoding, &vectors[first * encoding.padded_columns()],
             std::min(kGroupSize, end - first),
             [&](size_t i, const RowTerms& terms, const Buffer<int8_t>& bytes) {
               terms_[first + i] = terms;
               sums_[first + i] = std::accumulate(bytes.begin(), bytes.end(), 0);
               pack_query(bytes.data(), quads, i, words);
             });
    }
  });
}

// The limits on a cutoff keep the test's terms finite, and are beyond what any pair has.
LinearTest ByteQueries::test_of(const RowTerms& query, double cutoff) const {
  if (std::isnan(cutoff)) return {};
  const double norm = query.norm;
  const double error = query.error * (1 + kMargin);
  if (measure_ == Measure::kDistance) {
    const double reach = (std::clamp(cutoff, 0.0, 2e18) + error) * (1 + kMargin) + kUnderflow;
    return {-2 * query.scale, static_cast<float>(-2 * reach), 1,
            static_cast<float>(norm * norm * (1 - kMargin) - reach * reach)};
  }
  const double finite = std::clamp(cutoff, -1e37, 1e37);
  return {-query.scale, static_cast<float>(-(norm + error) * (1 + kMargin)),
          static_cast<float>(-(error + kMargin * norm)),
          static_cast<float>(-(finite + kMargin * std::abs(finite) + kUnderflow))};
}

void ByteQueries::test(size_t group, std::span<const double, kGroupSize> cutoffs,
                       const PanelLayout& layout, const std::byte* panels, size_t count,
                       GroupHits* hits) const {
  const size_t first = group * kGroupSize;
  ByteGroup tested{&words_[group * group_words_], &sums_[first],
                   std::min(kGroupSize, terms_.size() - first), measure_ == Measure::kDistance};
  for (size_t i = 0; i < tested.size; ++i) tested.tests[i] = test_of(terms_[first + i], cutoffs[i]);
  test_panels(tested, layout, panels, count, hits);
}

}  // namespace pgp::cpu::prune
