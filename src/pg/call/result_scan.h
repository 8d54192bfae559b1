// The plan node that stands for one of our functions in a FROM clause. PostgreSQL's own function
// scan forms every column of every row, and beyond work_mem writes them to a file and reads them
// back, which takes longer than most searches. This one returns rows from where the call left them.
#pragma once

namespace pgp::pg {

void register_result_scan();

}  // namespace pgp::pg
