/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/livepatch.h"

#include <errno.h>

/*
 * To patch, Xen stops all CPUs, and gives up if they do not meet in time. Start
 * with Xen's own limit, so that a host stands still no longer than it must.
 */
#define FIRST_RENDEZVOUS_NS (30U * 1000 * 1000)
#define RENDEZVOUS_TRIES    6
#define POLL_US             2000
#define PATIENCE_US         ((int64_t)30 * G_USEC_PER_SEC)

typedef int livepatch_action(xc_interface *ctrl, char *name, uint32_t timeout_ns, uint32_t flags);

/* libxenctrl wants it writable. */
static char patch_name[] = LIVEPATCH_NAME;

bool livepatch_check_support(const struct xen *xen, GError **error)
{
    xen_livepatch_status_t status;

    if (xc_livepatch_get(xen->ctrl, patch_name, &status) == 0 || errno == ENOENT)
        return true;
    if (errno == ENOSYS || errno == EOPNOTSUPP)
        return failure(
            error, "this Xen was built without live patching, which the sampler needs; "
                   "boot a Xen with CONFIG_LIVEPATCH, such as Debian's, or with CONFIG_DOMPROF");
    return failure(error, "Xen refuses live patching: %s; check its XSM policy", g_strerror(errno));
}

char *livepatch_find_payload(const struct xen *xen, GError **error)
{
    g_autofree char *path = g_strdup_printf(PAYLOAD_DIR "/%s.livepatch", xen->build_id);
    g_autofree char *shipped = g_strdup_printf(SHIPPED_PAYLOAD_DIR "/%s.livepatch", xen->build_id);

    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&path);
    if (g_file_test(shipped, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&shipped);
    (void)failure(error,
                  "no sampler has been built for the running Xen %s (there is no %s); "
                  "run `domprof-build-payload`",
                  xen->version, path);
    return nullptr;
}

bool livepatch_is_present(const struct xen *xen)
{
    xen_livepatch_status_t status;

    return xc_livepatch_get(xen->ctrl, patch_name, &status) == 0;
}

/* Waits for an action under way. Returns 0 or an errno value. */
static int settle(const struct xen *xen, xen_livepatch_status_t *status)
{
    const int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;

    while (xc_livepatch_get(xen->ctrl, patch_name, status) == 0) {
        if (status->rc != -EAGAIN)
            return 0;
        if (g_get_monotonic_time() > deadline_us)
            return ETIMEDOUT;
        g_usleep(POLL_US);
    }
    return errno;
}

/* Returns 0 or an errno value. */
static int reach_state(const struct xen *xen, uint32_t state, livepatch_action *action,
                       uint32_t flags)
{
    xen_livepatch_status_t status;
    int result = settle(xen, &status);

    for (int try = 0; result == 0 && status.state != state; try++) {
        if (try == RENDEZVOUS_TRIES)
            return EBUSY;
        if (action(xen->ctrl, patch_name, FIRST_RENDEZVOUS_NS << try, flags) != 0) {
            if (errno != EBUSY)
                return errno;
            g_usleep((gulong)POLL_US << try);
            continue;
        }
        result = settle(xen, &status);
        if (result == 0 && status.rc != 0 && status.rc != -EBUSY)
            return -status.rc;
    }
    return result;
}

static int upload(const struct xen *xen, char *payload, size_t size)
{
#ifdef LIVEPATCH_FLAG_FORCE /* From Xen 4.19: it would skip the check of the build-id. */
    return xc_livepatch_upload(xen->ctrl, patch_name, (unsigned char *)payload, size, false);
#else
    return xc_livepatch_upload(xen->ctrl, patch_name, (unsigned char *)payload, size);
#endif
}

bool livepatch_load(const struct xen *xen, const char *payload_path, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    g_autofree char *payload = nullptr;
    size_t size;
    int result;

    if (!g_file_get_contents(payload_path, &payload, &size, &cause))
        return failure(error, "%s", cause->message);
    if (upload(xen, payload, size) != 0)
        return failure(error,
                       "Xen refuses %s, which is damaged or made for another build of Xen (%s; "
                       "`xl dmesg` says more); run `domprof-build-payload`",
                       payload_path, g_strerror(errno));

    /* The sampler replaces no function, so the patches below it do not matter. */
    result = reach_state(xen, LIVEPATCH_STATE_APPLIED, xc_livepatch_apply,
                         LIVEPATCH_ACTION_APPLY_NODEPS);
    if (result == 0)
        return true;
    livepatch_unload(xen, nullptr);
    return failure(error, "Xen could not apply the sampler: %s (`xl dmesg` says more); try again",
                   g_strerror(result));
}

bool livepatch_unload(const struct xen *xen, GError **error)
{
    int result = reach_state(xen, LIVEPATCH_STATE_CHECKED, xc_livepatch_revert, 0);

    /* The CPU that reverted it may not have quite finished. */
    for (int try = 0; result == 0 && xc_livepatch_unload(xen->ctrl, patch_name, 0, 0) != 0; try++) {
        if (errno != EBUSY || try == RENDEZVOUS_TRIES)
            result = errno;
        g_usleep((gulong)POLL_US << try);
    }
    if (result == 0 || result == ENOENT)
        return true;
    return failure(error,
                   "the sampler is stopped, but Xen cannot remove it: %s; if `xen-livepatch list` "
                   "shows a later patch, revert that, then run `domprof doctor --clean`",
                   g_strerror(result));
}
