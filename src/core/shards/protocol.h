// What a coordinator can ask of a shard. A shard keeps nothing between requests but its cache.
//
// Each request is a transaction of its own on the shard, so the rows may change between two. The
// reply to the first request, the survey, therefore names the state of the rows. Every later
// request repeats that name, and the shard either answers for that very state or fails with 40001.
//
// A request begins with a Header and its kind.
//
//   request      after its kind         reply
//   kSurvey      a number of keys       a Survey; the keys' hashes, unless there are more keys
//   kList        a LocalQuery           whether it ended; items; patterns with their tallies
//   kDescribe    items that the caller  whether the shard has any; then for each: its rank among
//                named, other items     them, and whether the shard has it; if so its count, its
//                                       neutral text, and the caller's text for it if that differs
//   kCandidates  a LocalQuery, items    whether it ended; patterns of them with their tallies,
//                                       by size and then codes
//   kCount       items, patterns        a tally for each
//   kKeyHashes   n, i                   the keys' hashes in slice i of n
//   kKeys        hashes                 the keys that have them, or all keys if there are no hashes
//   kRankKeys    keys                   the rank of each among them
//
// Only the items that the caller named are written in its styles. All other items and keys travel
// as neutral text, which is the same on every server. A pattern's codes are positions in the items.
// A tally is a count and a number of sequences. A key names a basket or a sequence.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/exec/call.h"
#include "core/mining/pattern_list.h"
#include "core/mining/thresholds.h"
#include "core/shards/items.h"

namespace pgp::shards {

// The text in which a coordinator and its shards talk.
//
// PL/Proxy carries text, and converts it between the servers' encodings. So a number is ASCII, five
// bits to a character, and a string has an end mark and no length.

// In base64, such a message still fits in one value of PostgreSQL's.
inline constexpr size_t kLongestMessage = 512 * kMiB;

// Throws 54000 if a message of this size is too long to send.
void check_message_size(size_t bytes);
// A 22023.
Error malformed_message();

// Checks the call once in so many steps of work. A pattern of a few bytes can mean a million.
class Pacer {
 public:
  explicit Pacer(Call& call) : call_(&call) {}

  void step(size_t steps = 1) {
    unchecked_ += steps;
    if (unchecked_ < kStepsPerCheck) return;
    unchecked_ = 0;
    call_->check();
  }

 private:
  static constexpr size_t kStepsPerCheck = 1024;

  Call* call_;
  size_t unchecked_ = 0;
};

// A message begins with the version of its format. Throws 54000 if it grows too long to send.
class Writer {
 public:
  explicit Writer(Call& call);

  void number(uint64_t value);
  void flag(bool value) { number(value ? 1 : 0); }
  void text(std::string_view value);
  void items(const Items& values);
  // Leaves out the codes that it begins with in common with the pattern before.
  void pattern(std::span<const Code> codes);

  std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  Pacer pacer_;
  Buffer<char> bytes_;
  Buffer<Code> previous_;
};

// Anybody may send a shard a message, so each method throws 22023 for one that no Writer made.
class Reader {
 public:
  Reader(Call& call, std::string_view message);

  bool done() const { return rest_.empty(); }
  uint64_t number(uint64_t most = UINT64_MAX);
  bool flag() { return number(1) == 1; }
  // Valid until the next is read.
  std::string_view text();
  Items items();
  // Not empty, with codes below `items`. Valid until the next is read.
  std::span<const Code> pattern(size_t items);

 private:
  char next();

  Pacer pacer_;
  std::string_view rest_;
  Buffer<Code> pattern_;
  Buffer<char> text_;
};

enum class Request { kSurvey, kList, kDescribe, kCandidates, kCount, kKeyHashes, kKeys, kRankKeys };

struct Header {
  // The caller's settings that decide how values read and print.
  Items styles;
  // Survey::state, or empty in the survey itself.
  std::string state;
};

// How a family's patterns are built.
struct Shape {
  bool ordered = false;
  bool repeats = false;
  // Whether no part of a pattern is rarer than the whole. No prefix or suffix ever is.
  bool parts_bound_the_count = true;
};

struct Survey {
  Shape shape;
  uint64_t population = 0;  // the n of support
  uint64_t skipped_rows = 0;
  // Whether the rows are part of a sequence that has no name, and so spans the union.
  bool is_unnamed_sequence = false;
  uint64_t key_count = 0;
  // Equal keys have equal hashes on shards whose methods are equal.
  std::string hash_method{};
  // Names the rows that were surveyed. Only the shard itself can read the name.
  std::string state{};
};

struct LocalQuery {
  uint64_t min_count = 1;
  Selection selection{};
  // Whether containing, starts_with and ends_with apply.
  bool is_anchored = true;
  // Whether too many patterns, or too little memory, is an answer and not an error.
  bool may_give_up = false;
};

Header read_header(Reader& from);

void write(Writer& to, const Survey& survey);
Survey read_survey(Reader& from);

void write(Writer& to, const LocalQuery& query);
LocalQuery read_local_query(Reader& from);

// Ascending and distinct hashes, each as its difference from the one before. They end the message.
void write_hashes(Writer& to, std::span<const uint64_t> hashes);

void write_tally(Writer& to, const Pattern& pattern);
Pattern read_tallied_pattern(Reader& from, size_t items);

}  // namespace pgp::shards
