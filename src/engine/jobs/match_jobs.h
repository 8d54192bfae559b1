// patternMatch and the knn functions.
#pragma once

#include "engine/jobs/feature_builder.h"

namespace pgp::engine {

struct MatchPattern {
  match::Matches run(Task& task) const;

  InputId table = 0;
  match::Residency residency = match::Residency::kResident;
  match::PatternQuery query;
};

// For queries that the backend looks up in an index.
struct FetchFeatures {
  struct Result {
    Buffer<int64_t> ids;
    Buffer<double> numbers;
  };

  Result run(Task& task) const;

  InputId table = 0;
};

// Starts CUDA in the background if a search for about so many queries will want it.
struct AnticipateKnn {
  void run(Task& task) const;

  InputId table = 0;
  match::MetricOptions options;
  match::Goal goal;
  size_t queries = 0;
};

// Two inputs, and what brings them into the same terms.
struct KnnProblem {
  InputId table = 0;
  InputId queries = 0;
  match::MetricOptions options;
  match::Goal goal;
  std::vector<Gap> table_gaps{};
  std::vector<Gap> query_gaps{};
  // For each of the queries' codes, the table's code of the same value, or kNoCode.
  std::vector<Buffer<Code>> nominal_codes{};
  Buffer<Code> id_codes{};      // empty if ids need no translation
  bool checks_queries = false;  // see match::Problem
};

struct QueryList {
  Buffer<int64_t> ids;
  Buffer<match::RowNumber> order;  // of those ids
};

struct KnnJoin {
  struct Result {
    std::span<const match::Match> of(size_t query) const {
      return {matches.data() + (query == 0 ? 0 : ends[query - 1]), matches.data() + ends[query]};
    }

    QueryList queries;
    Buffer<size_t> ends;
    Buffer<match::Match> matches;
  };

  Result run(Task& task) const;

  KnnProblem problem;
  bool limits_results = false;
};

struct KnnClassify {
  struct Result {
    QueryList queries;
    match::Ballots ballots;
  };

  Result run(Task& task) const;

  KnnProblem problem;
  match::Weights weights = match::Weights::kUniform;
};

struct KnnRegress {
  struct Result {
    QueryList queries;
    Buffer<double> means;
  };

  Result run(Task& task) const;

  KnnProblem problem;
  match::Weights weights = match::Weights::kUniform;
};

}  // namespace pgp::engine
