/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The seeded fault comes from $FAULT, so that one verifier serves for all. 0 is the real code. */

c_decl {
\#include <stdlib.h>
}

byte fault;

inline read_fault()
{
    c_code { now.fault = atoi(getenv("FAULT")); }
}
