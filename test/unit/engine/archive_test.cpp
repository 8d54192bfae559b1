#include "engine/protocol/archive.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace pgp::engine {
namespace {

enum class Narrow : uint8_t { kL1, kL2, kAfterGap = 5 };
enum class Wide { kOnly };

// Gives the bytes of one number.
struct OneNumber : Reader<OneNumber> {
  void read(std::span<std::byte> bytes) {
    std::ranges::copy(std::as_bytes(std::span(&number, 1)).first(bytes.size()), bytes.begin());
  }

  int32_t number = 0;
};

template <class Enum>
Enum read_as(int32_t number) {
  return OneNumber{{}, number}.next<Enum>();
}

TEST(Archive, ReadsEveryEnumeratorOfAnEnumThatNoListNames) {
  for (const Narrow value : {Narrow::kL1, Narrow::kL2, Narrow::kAfterGap}) {
    EXPECT_EQ(read_as<Narrow>(static_cast<int32_t>(value)), value);
  }
  EXPECT_EQ(read_as<Wide>(0), Wide::kOnly);
}

TEST(Archive, RefusesANumberThatIsNoEnumerator) {
  for (const int32_t number : {2, 4, 6, 63, 64, 255})
    EXPECT_THROW(read_as<Narrow>(number), Malformed);
  for (const int32_t number : {1, -1, 64, 256}) EXPECT_THROW(read_as<Wide>(number), Malformed);
}

}  // namespace
}  // namespace pgp::engine
