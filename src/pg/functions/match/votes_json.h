// The `votes` column of knn_classify.
#pragma once

#include <array>
#include <bit>
#include <span>
#include <string>

#include "core/exec/sort.h"
#include "core/match/votes.h"
#include "pg/types/texts.h"

extern "C" {
#include "utils/jsonb.h"
}

namespace pgp::pg {

// Writes jsonb objects in their stored form, since PostgreSQL's builder would take several times as
// long as the search for the neighbours.
class VotesJson {
 public:
  VotesJson(Call& call, Texts& labels) : call_(call), labels_(labels) {}

  // A jsonb object is a header, an entry for each key and then for each value, and then their data.
  // The object is valid until the next call of this method.
  Datum of(std::span<const match::Vote> votes) {
    sort_members(votes);
    const size_t count = members_.size();
    const size_t header = VARHDRSZ + sizeof(uint32) + 2 * count * sizeof(JEntry);
    bytes_.resize(header);
    const auto add = [&](size_t index, JEntry type, size_t padding, std::string_view data) {
      check_after(data);
      std::fill_n(bytes_.extend(padding), padding, 0);
      bytes_.append(data);
      if (bytes_.size() > JENTRY_OFFLENMASK) {
        throw Error(ErrorCode::kLimitExceeded, "the votes of one row are too large for jsonb",
                    "Use a smaller k or shorter labels.");
      }
      const bool has_offset = index % JB_OFFSET_STRIDE == 0;
      reinterpret_cast<Jsonb*>(bytes_.data())->root.children[index] =
          type | (has_offset ? JENTRY_HAS_OFF | (bytes_.size() - header) : padding + data.size());
    };
    for (size_t i = 0; i < count; ++i) add(i, JENTRY_ISSTRING, 0, members_[i].key);
    for (size_t i = 0; i < count; ++i) {
      add(count + i, JENTRY_ISNUMERIC, INTALIGN(bytes_.size()) - bytes_.size(),
          numeric_of(members_[i].share));
    }
    auto* object = reinterpret_cast<Jsonb*>(bytes_.data());
    SET_VARSIZE(object, bytes_.size());
    object->root.header = count | JB_FOBJECT;
    return PointerGetDatum(object);
  }

 private:
  struct Member {
    std::string_view key;
    double share;
  };
  struct Number {
    double share = -1;
    std::string numeric;
  };

  // Most rows have a few short labels, and a check for a cancel after each would double their cost.
  void check_after(std::string_view text) {
    if (++steps_ % 1024 == 0) call_.check();
    check_if_long(call_, text.size());
  }

  // jsonb keeps its keys by length and then by bytes. Labels that differ and print alike share a
  // key.
  void sort_members(std::span<const match::Vote> votes) {
    members_.clear();
    for (const match::Vote& vote : votes) {
      members_.push_back({labels_.view(vote.label), vote.share});
      check_after(members_.back().key);
    }
    parallel_sort(call_, std::span(members_), [&](const Member& a, const Member& b) {
      if (a.key.size() != b.key.size()) return a.key.size() < b.key.size();
      const int order = compare_bytes(call_, a.key, b.key);
      return order != 0 ? order < 0 : a.share < b.share;
    });
    size_t count = 0;
    for (const Member& member : members_) {
      check_after(member.key);
      if (count > 0 && members_[count - 1].key == member.key) {
        members_[count - 1].share += member.share;
      } else {
        members_[count++] = member;
      }
    }
    members_.resize(count);
  }

  // A share becomes a numeric through its shortest text, so that a cast to float8 gives it back.
  std::string_view numeric_of(double share) {
    Number& number = numbers_[std::bit_cast<uint64_t>(share) * 0x9e3779b97f4a7c15 >> 56];
    if (number.share != share) {
      const std::string text = concat(share);
      char* numeric = start_of(guarded([&] {
        return DirectFunctionCall3(numeric_in, CStringGetDatum(text.c_str()),
                                   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
      }));
      number.numeric.assign(numeric, VARSIZE(numeric));
      pfree(numeric);
      number.share = share;
    }
    return number.numeric;
  }

  Call& call_;
  Texts& labels_;
  size_t steps_ = 0;
  Buffer<Member> members_;
  Buffer<char> bytes_;
  // Equal weights give only a few different shares.
  std::array<Number, 256> numbers_;
};

}  // namespace pgp::pg
