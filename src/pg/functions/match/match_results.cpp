#include "pg/functions/match/match_results.h"

#include "core/exec/sort.h"
#include "core/exec/top_k.h"
#include "pg/base/scratch.h"
#include "pg/types/value_order.h"

namespace pgp::pg {
namespace {

using match::Match;

class IntegerResults : public MatchResults {
 public:
  IntegerResults(Call& call, size_t k) : call_(call), best_(TopK<Match>::lazy(call, k)) {}

  double radius() const override {
    return best_.kth() != nullptr ? best_.kth()->distance : match::kInfinity;
  }
  void take(match::Matches nearest) override { best_.offer_sorted(std::move(nearest.rows)); }

  void write(const IdType& id_type, ResultSet& results) override {
    const Buffer<Match> matches = best_.take_sorted(call_);
    results.expect(matches.size());
    for (const Match& match : matches) {
      results.add(id_type.from_integer(match.id), Float8GetDatum(match.distance));
    }
  }

 private:
  Call& call_;
  TopK<Match> best_;
};

// Only the ids of rows that came close are ever compared.
class TypedResults : public MatchResults {
 public:
  TypedResults(Call& call, const ValueType& id_column, size_t k)
      : call_(call), k_(k), order_(id_column), ids_(id_column) {}

  double radius() const override { return radius_; }

  void take(match::Matches nearest) override {
    for (const Match& match : nearest.rows) {
      call_.check();
      if (match.distance > radius_) break;
      distances_.push_back(match.distance);
      if (nearest.id_images.empty()) {
        ids_.push_back(match.id);
      } else {
        ids_.push_image(match::id_image(nearest.id_images, match.id));
      }
    }
    if (distances_.size() / 2 >= k_ || (distances_.size() >= k_ && radius_ == match::kInfinity))
      sort();
  }

  void write(const IdType& id_type, ResultSet& results) override {
    sort();
    const Converter convert(ids_.type(), id_type.type());
    results.expect(distances_.size());
    for_each_in_scratch(call_, distances_.size(), [&](size_t i) {
      results.add(id_type.from_value(convert(ids_[i])), Float8GetDatum(distances_[i]));
    });
  }

 private:
  // Keeps the best k, in order.
  void sort() {
    const Buffer<Code> by_id = order_.sort(call_, ids_);
    Buffer<Match> ranked(by_id.size());
    for (size_t rank = 0; rank < by_id.size(); ++rank) {
      call_.check();
      ranked[rank] = {distances_[by_id[rank]], static_cast<int64_t>(rank)};
    }
    parallel_sort(call_, std::span<Match>(ranked));
    ValueList kept(ids_.type());
    distances_.resize(std::min(k_, ranked.size()));
    for (size_t i = 0; i < distances_.size(); ++i) {
      call_.check();
      distances_[i] = ranked[i].distance;
      kept.push_back(ids_[by_id[ranked[i].id]]);
    }
    ids_ = std::move(kept);
    if (distances_.size() == k_) radius_ = distances_.back();
  }

  Call& call_;
  size_t k_;
  ValueOrder order_;
  ValueList ids_;
  Buffer<double> distances_;
  double radius_ = match::kInfinity;
};

}  // namespace

std::unique_ptr<MatchResults> MatchResults::make(Call& call, const ValueType& id_column, size_t k) {
  if (id_column.is_integer()) return std::make_unique<IntegerResults>(call, k);
  return std::make_unique<TypedResults>(call, id_column, k);
}

}  // namespace pgp::pg
