#pragma once

// Found only where the system has no such header. A PostgreSQL that was built against a glibc
// before 2.26, as conda-forge's is, includes it.
#include <clocale>
