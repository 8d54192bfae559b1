#include "index/fixture.h"

#include "core/match/distance.h"
#include "core/match/feature_table.h"
#include "cpu/families.h"
#include "cuda/families.h"

namespace pgp::index {
namespace {

void append_numbers(Buffer<std::byte>& to, const CopyShape& shape, const Numbers& row) {
  if (shape.holds_bits()) {
    return match::pack_bits(row, reinterpret_cast<match::BitWord*>(to.extend(shape.row_bytes())));
  }
  const std::vector<float> floats(row.begin(), row.end());
  to.append(shape.is_double ? std::as_bytes(std::span(row)) : std::as_bytes(std::span(floats)));
}

ScalarQuantizer fit(Call& call, const CopyShape& shape, const std::vector<Numbers>& sample) {
  Buffer<std::byte> bytes;
  for (const Numbers& row : sample) append_numbers(bytes, shape, row);
  return {call, shape, bytes};
}

}  // namespace

std::vector<Numbers> make_rows(Data data, const CopyShape& shape, size_t count, unsigned seed) {
  std::mt19937 random(seed);
  const auto uniform = [&] { return std::uniform_real_distribution<>(-1, 1)(random); };
  Numbers common(shape.width);
  std::ranges::generate(common, uniform);
  std::vector<Numbers> rows(count, common);
  for (Numbers& row : rows) {
    const double magnitude = std::pow(10, uniform() * (shape.is_double ? 300 : 38));
    const bool is_outlier = random() % 20 == 0;
    for (double& value : row) {
      const std::array<double, 7> choices{uniform(),
                                          (shape.is_double ? 1e12 : 1e5) + uniform(),
                                          uniform() * (is_outlier && random() % 4 == 0 ? 1e9 : 1),
                                          value * (1 + uniform() * 3e-7),
                                          value,
                                          random() % 4 == 0 ? std::round(4 * uniform()) : 0,
                                          uniform() * magnitude};
      value = choices[static_cast<size_t>(data)];
      if (match::info_of(shape.metric).is_divergence) value = std::abs(value);
      if (!shape.is_double) value = static_cast<float>(value);
    }
  }
  return rows;
}

double true_distance(const CopyShape& shape, const Numbers& pattern, const Numbers& row) {
  const match::Space space({shape.metric, shape.smoothing}, shape.is_double);
  match::DistanceComputer computer(space, match::one_row(row), match::one_row(pattern));
  computer.set_query(0);
  return computer.distance_to(0);
}

TestIndex::TestIndex(Call& call, const CopyShape& own_shape, const std::vector<Numbers>& sample)
    : shape(own_shape), copy(fit(call, own_shape, sample), 0, test::resources().host_memory) {}

void TestIndex::set_pages(Call& call, const std::map<uint32_t, std::vector<TestRow>>& changed) {
  PageRows sent;
  for (const auto& [page, rows] : changed) {
    sent.pages.push_back({page, static_cast<uint32_t>(rows.size()), 1});
    for (const TestRow& row : rows) {
      const bool fits = row.numbers.size() == shape.width;
      sent.handles.push_back(&row - rows.data());
      sent.kinds.push_back(fits                  ? PageRows::Kind::kNumbers
                           : row.numbers.empty() ? PageRows::Kind::kIncomplete
                                                 : PageRows::Kind::kOtherWidth);
      sent.keys.append(row.keys);
      if (fits) append_numbers(sent.numbers, shape, row.numbers);
    }
  }
  ASSERT_TRUE(sent.suits(shape));
  copy.replace(call, sent);
  for (const auto& [page, rows] : changed) pages[page] = rows;
}

void TestIndex::fill(Call& call, const std::vector<Numbers>& rows) {
  std::map<uint32_t, std::vector<TestRow>> all;
  for (size_t i = 0; i < rows.size(); ++i) all[i / 50].push_back({rows[i]});
  set_pages(call, all);
}

std::vector<Candidates> TestIndex::search(Call& call, const std::vector<Query>& queries) const {
  const auto make_gpu = [&] { return gpu::make_index_processor(call); };
  Processors<Processor> processors(
      call, [&] { return cpu::make_index_processor(call); }, make_gpu);
  std::vector<const Query*> pointers;
  pointers.reserve(queries.size());
  for (const Query& each : queries) pointers.push_back(&each);
  return find_candidates(call, processors, copy, pointers);
}

}  // namespace pgp::index
