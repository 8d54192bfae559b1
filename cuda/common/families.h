// A family's GPU code has a namespace of its own, which extends the family's namespace in core.
// Only what the other layers call, such as a processor's factory, is in pgp::gpu itself.
#pragma once

namespace pgp {

namespace match {}
namespace index {}
namespace itemsets {}
namespace episodes {}
namespace series {}

namespace gpu::match {
using namespace pgp::match;
}
namespace gpu::index {
using namespace pgp::index;
}
namespace gpu::itemsets {
using namespace pgp::itemsets;
}
namespace gpu::episodes {
using namespace pgp::episodes;
}
namespace gpu::series {
using namespace pgp::series;
}

}  // namespace pgp
