#include "core/cluster/wire.h"

#include <algorithm>

#include "core/base/error.h"

namespace pgp::cluster {
namespace {

constexpr uint64_t kVersion = 1;
constexpr unsigned kDigitBits = 5;
constexpr uint64_t kDigits = uint64_t{1} << kDigitBits;
// Where the two runs of digits begin. They lie on either side of the backslash.
constexpr char kLastDigit = '<';
constexpr char kOtherDigit = ']';
constexpr char kEndOfText = '!';
constexpr char kEscape = '#';
constexpr size_t kLongestMessage = 512 * kMiB;
constexpr size_t kLongestPattern = 1'000'000;
constexpr size_t kLongestNumber = ceil_div(64, kDigitBits);
constexpr size_t kBytesPerCheck = kKiB;

[[noreturn]] void refuse(std::string detail = {}) {
  throw Error(ErrorCode::kInvalidArgument, "a message between coordinator and shard is malformed",
              "Call the cluster_* functions, with one version of pg_patterns on all servers.",
              std::move(detail));
}

char* put_number(char* to, uint64_t value) {
  for (; value >= kDigits; value /= kDigits)
    *to++ = static_cast<char>(kOtherDigit + value % kDigits);
  *to = static_cast<char>(kLastDigit + value);
  return to + 1;
}

}  // namespace

Writer::Writer(Call& call) : call_(&call) { number(kVersion); }

void Writer::check() {
  if (bytes_.size() < next_check_) return;
  next_check_ = bytes_.size() + kBytesPerCheck;
  call_->check();
  if (bytes_.size() <= kLongestMessage) return;
  throw Error(
      ErrorCode::kLimitExceeded,
      concat("a message between coordinator and shard exceeds ", size_text(kLongestMessage)),
      "Raise the threshold, or use shorter items, such as ids.");
}

void Writer::number(uint64_t value) {
  const char* end = put_number(bytes_.extend(kLongestNumber), value);
  bytes_.resize(end - bytes_.data());
}

void Writer::text(std::string_view value) {
  for (const char byte : value) {
    if (byte == kEndOfText || byte == kEscape) bytes_.push_back(kEscape);
    bytes_.push_back(byte);
  }
  bytes_.push_back(kEndOfText);
  check();
}

void Writer::items(const Items& values) {
  number(values.size());
  for (const std::string& value : values) text(value);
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
  check();
}

Reader::Reader(Call& call, std::string_view message) : call_(&call), rest_(message) {
  const uint64_t version = number();
  if (version != kVersion) refuse(concat("Its format is ", version, ", not ", kVersion, "."));
}

void Reader::check() {
  if (rest_.size() + kBytesPerCheck > rest_at_check_) return;
  rest_at_check_ = rest_.size();
  call_->check();
}

char Reader::next() {
  if (done()) refuse();
  const char byte = rest_.front();
  rest_.remove_prefix(1);
  return byte;
}

uint64_t Reader::number(uint64_t most) {
  uint64_t value = 0;
  const size_t longest = std::min(rest_.size(), kLongestNumber);
  for (size_t place = 0; place < longest; ++place) {
    const char byte = rest_[place];
    const bool is_last = byte < kOtherDigit;
    const auto digit = static_cast<uint64_t>(byte - (is_last ? kLastDigit : kOtherDigit));
    value |= digit << place * kDigitBits;
    if (digit >= kDigits || value > most) break;
    if (is_last) {
      rest_.remove_prefix(place + 1);
      return value;
    }
  }
  refuse();
}

std::string Reader::text() {
  check();
  std::string value;
  for (char byte = next(); byte != kEndOfText; byte = next()) {
    value += byte == kEscape ? next() : byte;
  }
  return value;
}

Items Reader::items() {
  Items values(number(rest_.size()));
  for (std::string& value : values) value = text();
  return values;
}

std::span<const Code> Reader::pattern(size_t items) {
  check();
  pattern_.resize(number(pattern_.size()));
  for (uint64_t added = number(kLongestPattern - pattern_.size()); added > 0; --added) {
    const uint64_t code = number();
    if (code >= items) refuse();
    pattern_.push_back(code);
  }
  if (pattern_.empty()) refuse();
  return pattern_;
}

}  // namespace pgp::cluster
