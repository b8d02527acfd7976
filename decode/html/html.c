/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/html/html.h"

bool html_export(struct reading *reading G_GNUC_UNUSED, FILE *stream G_GNUC_UNUSED, GError **error)
{
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS, "this build cannot write HTML yet");
    return false;
}

bool html_export_diff(struct reading *old G_GNUC_UNUSED, struct reading *new, FILE *stream,
                      GError **error)
{
    return html_export(new, stream, error);
}
