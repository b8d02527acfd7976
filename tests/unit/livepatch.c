/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the agent says of a Xen that the lab cannot boot: one without live patching. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#include "agent/livepatch.h"

static int xen_errno;

/* NOLINTNEXTLINE(readability-non-const-parameter): it replaces libxenctrl's. */
int xc_livepatch_get(xc_interface *, char *, xen_livepatch_status_t *)
{
    errno = xen_errno;
    return -1;
}

static void a_xen_without_live_patching_is_named(void **)
{
    const struct xen xen = {};
    g_autoptr(GError) error = nullptr;

    xen_errno = ENOENT;
    assert_true(livepatch_check_support(&xen, &error));
    xen_errno = ENOSYS;
    assert_false(livepatch_check_support(&xen, &error));
    assert_non_null(strstr(error->message, "CONFIG_LIVEPATCH"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_xen_without_live_patching_is_named)};

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
