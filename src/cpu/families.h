// A family's CPU code has a namespace of its own, which extends the family's namespace in core.
// Only what the other layers call, such as a processor's factory, is in pgp::cpu itself.
#pragma once

namespace pgp {

namespace match {}
namespace index {}
namespace itemsets {}
namespace episodes {}
namespace series {}

namespace cpu::match {
using namespace pgp::match;
}
namespace cpu::index {
using namespace pgp::index;
}
namespace cpu::itemsets {
using namespace pgp::itemsets;
}
namespace cpu::episodes {
using namespace pgp::episodes;
}
namespace cpu::series {
using namespace pgp::series;
}

}  // namespace pgp
