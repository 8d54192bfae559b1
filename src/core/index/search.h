// The rows of an index that may be nearest to some patterns. A processor finds the rows of the
// lowest scores, and each score then becomes a lower bound on the row's distance.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/exec/call.h"
#include "core/index/copy.h"

namespace pgp::index {

struct Query {
  EncodedQuery encoded;
  Filter filter;
  size_t wanted = 0;
};

struct Scored {
  float score;
  Slot slot;

  bool operator<(const Scored& other) const { return score < other.score; }
};

// A query's best rows: at least as many as were wanted, or else all that pass the filter.
struct Shortlist {
  Buffer<Scored> rows;
  // No other row that passes scores lower. Empty if there is no other row.
  std::optional<float> cutoff;
};

// A list for each query. The GPU may decline some queries.
using Shortlists = std::vector<std::optional<Shortlist>>;

class Processor : public ProcessorBase {
 public:
  // The caller has locked the copy for reading.
  virtual Shortlists pass(const IndexCopy& copy, std::span<const Query* const> queries) = 0;
};

// Calls visit(match::Constant<form>()) for a form that an index's metric can have.
template <class Visit>
auto with_index_form(match::Form form, const Visit& visit) {
  constexpr auto kCount = match::Form::kDifferingBits;
  constexpr auto kShare = match::Form::kShareOfDifferingBits;
  if (form == kCount) return visit(match::Constant<kCount>());
  if (form == kShare) return visit(match::Constant<kShare>());
  return match::with_form(form, [&](auto any) {
    return visit(match::Constant<std::min(decltype(any)::value, match::Form::kMixtureEntropy)>());
  });
}

// These forms take a product of integers, while the other forms of numbers take each column as a
// float.
PGP_HOST_DEVICE constexpr bool is_integer_form(match::Form form) {
  return form == match::Form::kSquares || form == match::Form::kProduct;
}

// What one column of one pair costs, where a product of integers is 1.
constexpr double weight_of(match::Form form) {
  if (is_integer_form(form) || match::takes_bits(form)) return 1;
  return form == match::Form::kMixtureEntropy ? 40 : 5;
}

struct Candidate {
  double least_distance;
  uint64_t handle;
  uint32_t page;
  uint32_t padding = 0;

  bool operator<(const Candidate& other) const { return least_distance < other.least_distance; }
};

struct Candidates {
  Buffer<Candidate> rows;  // sorted
  // No other row that passes the filter is nearer. Empty if there is no other row.
  std::optional<double> frontier;
};

// Answers all the queries in one pass.
std::vector<Candidates> find_candidates(Call& call, Processors<Processor>& processors,
                                        const IndexCopy& copy,
                                        std::span<const Query* const> queries);

}  // namespace pgp::index
