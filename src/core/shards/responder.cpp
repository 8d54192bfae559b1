#include "core/shards/responder.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "core/shards/fingerprint.h"

namespace pgp::shards {
namespace {

class Responder {
 public:
  Responder(Call& call, ShardRows& rows, std::string_view request)
      : call_(call),
        rows_(rows),
        ordered_(rows.shape().ordered),
        request_(call, request),
        reply_(call) {}

  Writer respond() && {
    read_header(request_);
    switch (static_cast<Request>(request_.number(static_cast<uint64_t>(Request::kRankKeys)))) {
      case Request::kSurvey:
        survey();
        break;
      case Request::kList:
        with_found(&Responder::list);
        break;
      case Request::kDescribe:
        describe();
        break;
      case Request::kCandidates:
        with_found(&Responder::candidates);
        break;
      case Request::kCount:
        count();
        break;
      case Request::kKeyHashes: {
        const uint64_t slices = std::max<uint64_t>(request_.number(), 1);
        key_hashes(slices, request_.number());
        break;
      }
      case Request::kKeys:
        keys();
        break;
      case Request::kRankKeys:
        for (const Code rank : rows_.rank_keys(request_.items())) reply_.number(rank);
        break;
    }
    return std::move(reply_);
  }

 private:
  void survey() {
    const Survey survey = rows_.survey();
    write(reply_, survey);
    if (survey.key_count <= request_.number()) key_hashes(1, 0);
  }

  void key_hashes(uint64_t slices, uint64_t slice) {
    Buffer<uint64_t> hashes;
    uint64_t all_bits = 0;
    Pacer pacer(call_);
    for (const uint64_t hash : rows_.key_hashes()) {
      pacer.step();
      if (slices > 1 && mix(hash) % slices != slice) continue;
      hashes.push_back(hash);
      all_bits |= hash;
    }
    if (!std::ranges::is_sorted(hashes)) {
      radix_sort(call_, hashes, std::bit_width(all_bits), std::identity());
    }
    write_hashes(reply_, {hashes.begin(), std::unique(hashes.begin(), hashes.end())});
  }

  void keys() {
    Buffer<uint64_t> wanted;
    for (uint64_t hash = 0; !request_.done();) wanted.push_back(hash += request_.number());
    const std::span<const uint64_t> hashes = rows_.key_hashes();
    Buffer<Code> positions;
    for (Code position = 0; position < hashes.size(); ++position) {
      if (position % 1024 == 0) call_.check();
      if (wanted.empty() || std::ranges::binary_search(wanted, hashes[position])) {
        positions.push_back(position);
      }
    }
    reply_.items(rows_.print_keys(positions));
  }

  void with_found(void (Responder::*reply)(PatternList)) {
    const LocalQuery query = read_local_query(request_);
    try {
      reply_.flag(true);
      (this->*reply)(rows_.mine(query));
    } catch (const Error& error) {
      const bool is_too_much =
          error.code() == ErrorCode::kLimitExceeded || error.code() == ErrorCode::kOutOfMemory;
      if (!query.may_give_up || !is_too_much) throw;
      reply_ = Writer(call_);
      reply_.flag(false);
    }
  }

  // Nothing if `map` lacks one of the codes. Valid until the next call.
  std::optional<std::span<const Code>> translate(std::span<const Code> codes,
                                                 std::span<const Code> map) {
    translated_.resize(codes.size());
    for (size_t i = 0; i < codes.size(); ++i) {
      translated_[i] = map[codes[i]];
      if (translated_[i] == kNoCode) return std::nullopt;
    }
    if (!ordered_ && !std::ranges::is_sorted(translated_)) std::ranges::sort(translated_);
    return translated_;
  }

  void write_translated(PatternList found, std::span<const Code> map) {
    PatternList kept;
    Pacer pacer(call_);
    for (size_t i = 0; i < found.size(); ++i) {
      pacer.step(found[i].codes.size());
      found.prefetch(i + PatternList::kLookAhead);
      if (const auto codes = translate(found[i].codes, map)) {
        kept.add({*codes, found[i].count, found[i].sequences});
      }
    }
    found = {};
    kept.sort_ignoring_counts(call_);
    for (size_t i = 0; i < kept.size(); ++i) {
      kept.prefetch(i + PatternList::kLookAhead);
      reply_.pattern(kept[i].codes);
      write_tally(reply_, kept[i]);
    }
  }

  void list(PatternList found) {
    Buffer<Code> positions(rows_.item_count(), kNoCode);
    Buffer<Code> used;
    for (size_t i = 0; i < found.size(); ++i) {
      call_.check();
      for (const Code code : found[i].codes) {
        if (positions[code] != kNoCode) continue;
        positions[code] = used.size();
        used.push_back(code);
      }
    }
    reply_.items(rows_.print_neutral(used));
    write_translated(std::move(found), positions);
  }

  void candidates(PatternList found) {
    const Buffer<Code> codes = rows_.find(request_.items());
    Buffer<Code> positions(rows_.item_count(), kNoCode);
    for (Code position = 0; position < codes.size(); ++position) {
      if (position % 1024 == 0) call_.check();
      if (codes[position] != kNoCode) positions[codes[position]] = position;
    }
    write_translated(std::move(found), positions);
  }

  void describe() {
    // Without a row value to go by, a shard would not know how to compare records.
    reply_.flag(rows_.item_count() > 0);
    if (rows_.item_count() == 0) return;
    Items items = rows_.to_neutral(request_.items());
    for (uint64_t left = request_.number(); left > 0; --left) items.push_back(request_.text());
    const Buffer<Code> ranks = rows_.rank(items);
    const Buffer<Code> codes = rows_.find(items);
    Buffer<Code> present;
    PatternList counted;
    for (const Code& code : codes) {
      call_.check();
      if (code == kNoCode) continue;
      present.push_back(code);
      counted.add({{&code, 1}});
    }
    rows_.count(counted);
    const Items spellings = rows_.print_neutral(present);
    const Items shown = rows_.print_for_caller(present);
    for (size_t i = 0, next = 0; i < items.size(); ++i) {
      reply_.number(ranks[i]);
      reply_.flag(codes[i] != kNoCode);
      if (codes[i] == kNoCode) continue;
      reply_.number(counted[next].count);
      reply_.text(spellings[next]);
      reply_.flag(shown[next] != spellings[next]);
      if (shown[next] != spellings[next]) reply_.text(shown[next]);
      ++next;
    }
  }

  void count() {
    const Buffer<Code> codes = rows_.find(request_.items());
    PatternList possible;
    Buffer<bool> is_possible;
    while (!request_.done()) {
      const auto own = translate(request_.pattern(codes.size()), codes);
      is_possible.push_back(own.has_value());
      if (own) possible.add({*own});
    }
    rows_.count(possible);
    for (size_t i = 0, next = 0; i < is_possible.size(); ++i) {
      write_tally(reply_, is_possible[i] ? possible[next++] : Pattern());
    }
  }

  Call& call_;
  ShardRows& rows_;
  bool ordered_;
  Reader request_;
  Writer reply_;
  Buffer<Code> translated_;
};

}  // namespace

Writer answer(Call& call, ShardRows& rows, std::string_view request) {
  return Responder(call, rows, request).respond();
}

}  // namespace pgp::shards
