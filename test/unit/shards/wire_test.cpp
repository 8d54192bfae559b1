#include "core/shards/protocol.h"

#include <algorithm>
#include <vector>

#include "support/errors.h"
#include "support/test_call.h"

namespace pgp::shards {
namespace {

using test::error_of;
using Codes = std::vector<Code>;

Codes next_pattern(Reader& reader, size_t items) {
  const std::span<const Code> codes = reader.pattern(items);
  return {codes.begin(), codes.end()};
}

TEST(Wire, WhatIsWrittenIsRead) {
  test::TestCall call;
  const std::vector<uint64_t> numbers{0, 31, 32, 1023, 1024, UINT32_MAX, UINT64_MAX};
  Items items;
  for (const char* item : {"", "!", "#", "a#!b", "caf\xc3\xa9", "\\\""}) items.push_back(item);
  const std::vector<Codes> patterns{{5}, {5, 40}, {5, 40}, {5, 41, 0}, {5}, {4, 41, 0}};
  Writer writer(call);
  for (const uint64_t number : numbers) writer.number(number);
  writer.items(items);
  for (const Codes& codes : patterns) writer.pattern(codes);

  Reader reader(call, writer.view());
  for (const uint64_t number : numbers) EXPECT_EQ(reader.number(), number);
  const Items read = reader.items();
  ASSERT_EQ(read.size(), items.size());
  for (size_t i = 0; i < items.size(); ++i) EXPECT_EQ(read[i], items[i]);
  for (const Codes& codes : patterns) EXPECT_EQ(next_pattern(reader, 42), codes);
  EXPECT_TRUE(reader.done());
}

TEST(Wire, NumbersArePrintableAsciiThatNeedsNoEscape) {
  test::TestCall call;
  Writer writer(call);
  for (uint64_t number = 0; number < 2048; ++number) writer.number(number);
  EXPECT_TRUE(std::ranges::all_of(
      writer.view(), [](char byte) { return byte > '\'' && byte < 127 && byte != '\\'; }));
}

TEST(Wire, RefusesWhatNoWriterMade) {
  test::TestCall call;
  const auto refuses = [&](std::string_view message, const auto& read) {
    return error_of([&] {
             Reader reader(call, message);
             read(reader);
           }) == ErrorCode::kInvalidArgument;
  };
  const auto number = [](Reader& reader) { reader.number(); };
  const auto pattern = [](Reader& reader) { reader.pattern(2); };
  EXPECT_FALSE(refuses("?<", number));
  EXPECT_FALSE(refuses("?<==", pattern));
  for (const char* message : {"", "=<", "?", "?]", "?\\", "? ", "?\xff", "?]]]]]]]]]]]]]="}) {
    EXPECT_TRUE(refuses(message, number)) << message;
  }
  // Empty, with a prefix of no earlier pattern, with an unknown code, and cut short.
  for (const char* message : {"?<<", "?===", "?<=>", "?<>="}) {
    EXPECT_TRUE(refuses(message, pattern)) << message;
  }
  for (const char* message : {"?=a", "?=a#!", "?||||||=a!"}) {
    EXPECT_TRUE(refuses(message, [](Reader& reader) { reader.items(); })) << message;
  }
}

}  // namespace
}  // namespace pgp::shards
