// Ties.
#pragma once

#include "core/match/problem.h"

namespace pgp::match {

// The order in which a Ranking prefers rows that are equally near: by id, outcome and position.
// Rows of bits tie all the time, so their kernels settle ties themselves.
struct TieOrder : Derived {
  // The order is kept with the problem's input, if there is one.
  static std::shared_ptr<const TieOrder> of(Call& call, const Problem& problem);

  size_t bytes(Place place) const override {
    return place == Place::kHost ? rows.bytes() + ranks.bytes() : 0;
  }

  Buffer<RowNumber> rows;  // the preferred first
  Buffer<Code> ranks;      // each row's place among those
  size_t most_rows_of_one_id = 0;
};

}  // namespace pgp::match
