// Some packages of PostgreSQL 18 include this header, which glibc no longer has.
#include <locale.h>
