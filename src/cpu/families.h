// The CPU's processors, one for each family of functions.
#pragma once

#include <memory>

#include "core/exec/call.h"
#include "core/memory/buffer.h"

namespace pgp::series {
struct Hit;
struct ScanView;
}  // namespace pgp::series

namespace pgp::cpu {

// A family's CPU code has a namespace of its own, which extends the family's namespace in core.
namespace match {
using namespace pgp::match;
}
namespace index {
using namespace pgp::index;
}
namespace itemsets {
using namespace pgp::itemsets;
}
namespace episodes {
using namespace pgp::episodes;
}
namespace clusters {
using namespace pgp::clusters;
}
namespace series {
using namespace pgp::series;
}

// `kernel` forces the scan, the tiles or the boxes wherever that can do the problem.
std::unique_ptr<match::Processor> make_match_processor(Call& call, match::Kernel kernel = {});
std::unique_ptr<index::Processor> make_index_processor(Call& call);
std::unique_ptr<itemsets::Processor> make_itemset_processor(Call& call);
std::unique_ptr<episodes::Processor> make_episode_processor(Call& call);
std::unique_ptr<clusters::Processor> make_cluster_processor(Call& call);
std::unique_ptr<series::Processor> make_series_processor(Call& call);

// A series::BoundWindows.
void bound_series_windows(Call& call, const series::ScanView& scan, size_t begin, size_t end,
                          double cutoff, Buffer<series::Hit>& hits);

// The loops over bitmaps, in the best instruction set of this CPU.
itemsets::BitKernels bit_kernels();

}  // namespace pgp::cpu
