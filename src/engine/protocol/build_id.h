#pragma once

#include <array>
#include <cstdint>

namespace pgp::engine {

// A hash of all sources, which cmake/build_id.cmake makes. `make install` may replace the engine or
// the library while the other runs, and only equal builds understand each other.
extern const std::array<uint8_t, 32> kBuildId;

}  // namespace pgp::engine
