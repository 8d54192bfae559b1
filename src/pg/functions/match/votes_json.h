// The `votes` column.
#pragma once

#include <array>
#include <span>
#include <string>

#include "core/match/votes.h"
#include "pg/types/texts.h"

namespace pgp::pg {

// Writes jsonb objects in their stored form, since PostgreSQL's builder would take several times as
// long as the search for the neighbours.
class VotesJson {
 public:
  VotesJson(Call& call, Texts& labels) : call_(call), labels_(labels) {}

  // Valid until the next is made.
  Datum of(std::span<const match::Vote> votes);

 private:
  struct Member {
    std::string_view key;
    double share;
  };
  struct Number {
    double share = -1;
    std::string numeric;
  };

  void check_after(std::string_view text);
  void sort_members(std::span<const match::Vote> votes);
  std::string_view numeric_of(double share);

  Call& call_;
  Texts& labels_;
  size_t steps_ = 0;
  Buffer<Member> members_;
  Buffer<char> bytes_;
  // Equal weights give only a few different shares.
  std::array<Number, 256> numbers_;
};

}  // namespace pgp::pg
