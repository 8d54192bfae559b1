#include "core/cluster/shard.h"

#include <algorithm>
#include <optional>

#include "core/base/error.h"

namespace pgp::cluster {
namespace {

class Responder {
 public:
  Responder(Call& call, ShardRows& rows, std::string_view request)
      : call_(call),
        rows_(rows),
        ordered_(rows.survey().shape.ordered),
        request_(call, request),
        reply_(call) {}

  Writer respond() && {
    switch (static_cast<Request>(request_.number(static_cast<uint64_t>(Request::kCount)))) {
      case Request::kSurvey:
        write(reply_, rows_.survey());
        break;
      case Request::kList:
        with_found(&Responder::list);
        break;
      case Request::kDescribe:
        describe();
        break;
      case Request::kPropose:
        with_found(&Responder::propose);
        break;
      case Request::kCount:
        count();
        break;
    }
    return std::move(reply_);
  }

 private:
  void with_found(void (Responder::*reply)(PatternList)) {
    const Search search = read_search(request_);
    try {
      reply_.flag(true);
      (this->*reply)(rows_.mine(search));
    } catch (const Error& error) {
      const bool is_too_much =
          error.code() == ErrorCode::kLimitExceeded || error.code() == ErrorCode::kOutOfMemory;
      if (!search.may_give_up || !is_too_much) throw;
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
    for (size_t i = 0; i < found.size(); ++i) {
      if (i % 256 == 0) call_.check();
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
    Buffer<Code> places(rows_.item_count(), kNoCode);
    Items items;
    for (size_t i = 0; i < found.size(); ++i) {
      call_.check();
      for (const Code code : found[i].codes) {
        if (places[code] != kNoCode) continue;
        places[code] = items.size();
        items.emplace_back(rows_.spell(code));
      }
    }
    reply_.items(items);
    write_translated(std::move(found), places);
  }

  void propose(PatternList found) {
    const Buffer<Code> codes = rows_.find(request_.items());
    Buffer<Code> places(rows_.item_count(), kNoCode);
    for (Code place = 0; place < codes.size(); ++place) {
      if (codes[place] != kNoCode) places[codes[place]] = place;
    }
    write_translated(std::move(found), places);
  }

  void describe() {
    const Items items = request_.items();
    const Buffer<Code> ranks = rows_.rank(items);
    const Buffer<Code> codes = rows_.find(items);
    PatternList held;
    for (const Code& code : codes) {
      if (code != kNoCode) held.add({{&code, 1}});
    }
    rows_.count(held);
    for (size_t i = 0, next = 0; i < items.size(); ++i) {
      reply_.number(ranks[i]);
      reply_.number(codes[i] == kNoCode ? 0 : held[next++].count);
      reply_.text(codes[i] == kNoCode ? "" : rows_.spell(codes[i]));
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

}  // namespace pgp::cluster
