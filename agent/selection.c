/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/selection.h"

#include <string.h>
#include <uuid/uuid.h>

static bool item_matches(const char *item, const char *name, uint32_t domid, const uint8_t uuid[16])
{
    guint64 number;
    uuid_t parsed;

    if (name && strcmp(item, name) == 0)
        return true;
    if (g_ascii_string_to_unsigned(item, 10, 0, DOMID_IDLE, &number, nullptr))
        return number == domid;
    return domid != DOMID_IDLE && uuid_parse(item, parsed) == 0 && uuid_compare(parsed, uuid) == 0;
}

bool selection_includes(char *const *selection, const char *name, uint32_t domid,
                        const uint8_t uuid[16])
{
    if (!selection)
        return true;
    for (char *const *item = selection; *item; item++)
        if (item_matches(*item, name, domid, uuid))
            return true;
    return false;
}

bool selection_check(char *const *selection, const struct xen *xen, GError **error)
{
    g_autoptr(GArray) domains = selection ? xen_list_domains(xen) : nullptr;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) known = g_string_new(nullptr);

    if (!domains)
        return true;
    for (unsigned int i = 0; i < domains->len; i++) {
        const xc_domaininfo_t *info = &g_array_index(domains, xc_domaininfo_t, i);
        char *name = xen_domain_name(xen, info->domain, info->handle);

        g_ptr_array_add(names, name);
        if (name)
            g_string_append_printf(known, "%s, ", name);
    }

    for (char *const *item = selection; *item; item++) {
        bool found = strcmp(*item, IDLE_DOMAIN_NAME) == 0;

        for (unsigned int i = 0; !found && i < domains->len; i++) {
            const xc_domaininfo_t *info = &g_array_index(domains, xc_domaininfo_t, i);

            found = item_matches(*item, names->pdata[i], info->domain, info->handle);
        }
        if (!found)
            return failure(error,
                           "no domain is called '%s'; --domain takes an id, a UUID or one of: "
                           "%s" IDLE_DOMAIN_NAME,
                           *item, known->str);
    }
    return true;
}
