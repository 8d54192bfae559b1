#include "core/shards/protocol.h"

#include <algorithm>
#include <utility>

namespace pgp::shards {
namespace {

constexpr uint64_t kVersion = 3;
constexpr unsigned kDigitBits = 5;
constexpr uint64_t kDigits = uint64_t{1} << kDigitBits;
// Where the two runs of digits begin. They lie on either side of the backslash.
constexpr char kLastDigit = '<';
constexpr char kOtherDigit = ']';
constexpr char kEndOfText = '!';
constexpr char kEscape = '#';
constexpr size_t kLongestPattern = 1'000'000;
constexpr size_t kLongestNumber = ceil_div(64, kDigitBits);

char* put_number(char* to, uint64_t value) {
  for (; value >= kDigits; value /= kDigits)
    *to++ = static_cast<char>(kOtherDigit + value % kDigits);
  *to = static_cast<char>(kLastDigit + value);
  return to + 1;
}

}  // namespace

void check_message_size(size_t bytes) {
  if (bytes <= kLongestMessage) return;
  throw Error(
      ErrorCode::kLimitExceeded,
      concat("a message between coordinator and shard exceeds ", size_text(kLongestMessage)),
      "Ask for fewer results, or use shorter items, such as ids.");
}

Error malformed_message() {
  return {ErrorCode::kInvalidArgument, "a message between coordinator and shard is malformed",
          "Call the connected_* functions, with one version of pg_patterns on all servers."};
}

Writer::Writer(Call& call) : pacer_(call) { number(kVersion); }

void Writer::number(uint64_t value) {
  pacer_.step();
  const char* end = put_number(bytes_.extend(kLongestNumber), value);
  bytes_.resize(end - bytes_.data());
}

void Writer::text(std::string_view value) {
  check_message_size(bytes_.size() + value.size());
  for (const char byte : value) {
    pacer_.step();
    if (byte == kEndOfText || byte == kEscape) bytes_.push_back(kEscape);
    bytes_.push_back(byte);
  }
  pacer_.step();
  bytes_.push_back(kEndOfText);
}

void Writer::items(const Items& values) {
  number(values.size());
  for (size_t i = 0; i < values.size(); ++i) text(values[i]);
}

void Writer::pattern(std::span<const Code> codes) {
  const size_t shared = std::ranges::mismatch(codes, previous_).in1 - codes.begin();
  number(shared);
  number(codes.size() - shared);
  previous_.resize(shared);
  for (const Code code : codes.subspan(shared)) {
    number(code);
    previous_.push_back(code);
  }
  pacer_.step(shared);
  check_message_size(bytes_.size());
}

Reader::Reader(Call& call, std::string_view message) : pacer_(call), rest_(message) {
  const uint64_t version = number();
  if (version == kVersion) return;
  throw Error(ErrorCode::kInvalidArgument,
              "the coordinator and a shard run different versions of pg_patterns",
              "Install one version on all servers, and connect again.",
              concat("A message has the format ", version, ", not ", kVersion, "."));
}

char Reader::next() {
  pacer_.step();
  if (done()) throw malformed_message();
  const char byte = rest_.front();
  rest_.remove_prefix(1);
  return byte;
}

uint64_t Reader::number(uint64_t most) {
  pacer_.step();
  uint64_t value = 0;
  const size_t longest = std::min(rest_.size(), kLongestNumber);
  for (size_t position = 0; position < longest; ++position) {
    const char byte = rest_[position];
    const bool is_last = byte < kOtherDigit;
    const auto digit = static_cast<uint64_t>(byte - (is_last ? kLastDigit : kOtherDigit));
    value |= digit << position * kDigitBits;
    if (digit >= kDigits || value > most) break;
    if (is_last) {
      rest_.remove_prefix(position + 1);
      return value;
    }
  }
  throw malformed_message();
}

std::string_view Reader::text() {
  text_.clear();
  for (char byte = next(); byte != kEndOfText; byte = next()) {
    text_.push_back(byte == kEscape ? next() : byte);
  }
  return {text_.data(), text_.size()};
}

Items Reader::items() {
  Items values;
  for (uint64_t left = number(rest_.size()); left > 0; --left) values.push_back(text());
  return values;
}

std::span<const Code> Reader::pattern(size_t items) {
  pattern_.resize(number(pattern_.size()));
  pacer_.step(pattern_.size());
  for (uint64_t added = number(kLongestPattern - pattern_.size()); added > 0; --added) {
    const uint64_t code = number();
    if (code >= items) throw malformed_message();
    pattern_.push_back(code);
  }
  if (pattern_.empty()) throw malformed_message();
  return pattern_;
}

Header read_header(Reader& from) { return {from.items(), std::string(from.text())}; }

void write(Writer& to, const Survey& survey) {
  to.flag(survey.shape.ordered);
  to.flag(survey.shape.repeats);
  to.flag(survey.shape.parts_bound_the_count);
  to.number(survey.population);
  to.number(survey.skipped_rows);
  to.flag(survey.is_unnamed_sequence);
  to.number(survey.key_count);
  to.text(survey.hash_method);
  to.text(survey.state);
}

Survey read_survey(Reader& from) {
  return {{from.flag(), from.flag(), from.flag()},
          from.number(UINT32_MAX),
          from.number(),
          from.flag(),
          from.number(UINT32_MAX),
          std::string(from.text()),
          std::string(from.text())};
}

void write(Writer& to, const LocalQuery& query) {
  to.number(query.min_count);
  to.number(query.selection.min_size);
  to.number(query.selection.max_size);
  to.number(query.selection.top_k.value_or(0));
  to.flag(query.is_anchored);
  to.flag(query.may_give_up);
}

// Whatever the message holds, the result is a query that the SQL functions would accept.
LocalQuery read_local_query(Reader& from) {
  LocalQuery query;
  Selection& selection = query.selection;
  query.min_count = std::max<uint64_t>(from.number(INT64_MAX), 1);
  selection.min_size = std::max<uint32_t>(from.number(INT32_MAX), 1);
  selection.max_size = std::max<uint32_t>(from.number(UINT32_MAX), selection.min_size);
  if (const uint64_t top_k = from.number(INT64_MAX); top_k > 0) selection.top_k = top_k;
  query.is_anchored = from.flag();
  query.may_give_up = from.flag();
  return query;
}

void write_hashes(Writer& to, std::span<const uint64_t> hashes) {
  uint64_t previous = 0;
  for (const uint64_t hash : hashes) to.number(hash - std::exchange(previous, hash));
}

void write_tally(Writer& to, const Pattern& pattern) {
  to.number(pattern.count);
  to.number(pattern.sequences);
}

Pattern read_tallied_pattern(Reader& from, size_t items) {
  return {from.pattern(items), from.number(), from.number()};
}

}  // namespace pgp::shards
