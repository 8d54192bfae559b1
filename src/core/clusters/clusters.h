// Clusters and outliers. See docs/internals/clusters.md.
//
// Each algorithm is a series of exact searches (core/match/search.h), and k-means has a kernel of
// its own in front of them. No result depends on the device, the threads or the order of the rows.
#pragma once

#include <functional>
#include <optional>

#include "core/match/search.h"

namespace pgp::clusters {

// Whether a metric is a distance that is the same in both directions. No other can be used here.
constexpr bool is_symmetric(match::Metric metric) {
  return match::info_of(metric).form != match::Form::kProduct;
}

// How rows are compared, and on which devices.
struct Context {
  Call& call;
  const match::Space& space;
  // Processors serve one table, and these algorithms search many.
  std::function<Processors<match::Processor>()> make_processors;
};

// Rows, and the input with which a search keeps what it derives from them.
struct Table {
  match::Rows rows;
  const Input* input = nullptr;
};

// Clusters count from 1.
inline constexpr uint32_t kNoise = 0;

// Each of these results has an entry for each row that the metric can use, in the order of the ids.

struct Membership {
  int64_t id;
  double measure;  // the distance from the centre, the strength, or 1 for a core and else 0
  uint32_t cluster;
  uint32_t padding = 0;  // travels with the rest, so it must have a value
};

struct Score {
  int64_t id;
  double score;  // NaN for a row without neighbours
};

// The smallest id that several rows have.
std::optional<int64_t> find_repeated_id(Call& call, const Table& table);

struct KmeansOptions {
  size_t k = 1;
  size_t max_rounds = 100;
  uint64_t seed = 0;
};

struct Centres {
  Buffer<size_t> sizes;    // of each cluster
  Buffer<double> numbers;  // centre after centre
};

struct Partition {
  Buffer<Membership> members;
  Centres centres;
};

// Under l2 or cosine. `start` has the first centres, or is null to draw them from the seed.
Partition kmeans(const Context& context, Processors<Processor>& processors, const Table& table,
                 const KmeansOptions& options, const Table* start);

Buffer<Membership> dbscan(const Context& context, const Table& table, double max_distance,
                          size_t min_points);

// `min_size` is at least 2.
Buffer<Membership> hdbscan(const Context& context, const Table& table, size_t min_size,
                           size_t min_points);

enum class OutlierMethod : uint8_t { kLof, kDistance };

// Scores `queries` against the table, or if those are null each of its rows against the others.
Buffer<Score> score_outliers(const Context& context, const Table& table, const Table* queries,
                             size_t k, OutlierMethod method);

}  // namespace pgp::clusters
