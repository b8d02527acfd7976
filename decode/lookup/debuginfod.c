/* SPDX-License-Identifier: GPL-2.0-or-later */
/* libdebuginfod brings curl and TLS, which are slow to load, so it is loaded on demand. */
#include "decode/lookup/debuginfod.h"

#include <dlfcn.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"

struct debuginfod {
    void *client;
    void (*end)(void *client);
    /* A length of 0 says that the id is in hex. The result is a descriptor, or negative. */
    int (*find[DEBUGINFOD_PARTS])(void *client, const char *build_id, int length, char **path);
};

struct debuginfod *debuginfod_open(GError **error)
{
    const char *urls = g_getenv("DEBUGINFOD_URLS");

    if (!urls || !*urls)
        return nullptr;

    void *library = dlopen(LIBRARY, RTLD_LAZY);
    void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : nullptr;
    void *client = begin ? begin() : nullptr;

    if (!client) {
        (void)failure(error, "DEBUGINFOD_URLS is set, but " LIBRARY " cannot be used; install it");
        return nullptr;
    }

    struct debuginfod *debuginfod = g_new(struct debuginfod, 1);

    debuginfod->client = client;
    debuginfod->end = dlsym(library, "debuginfod_end");
    debuginfod->find[DEBUGINFOD_DEBUG_FILE] = dlsym(library, "debuginfod_find_debuginfo");
    debuginfod->find[DEBUGINFOD_PROGRAM] = dlsym(library, "debuginfod_find_executable");
    return debuginfod;
}

char *debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_part part,
                       const char *build_id)
{
    char *path = nullptr;
    const int fd = debuginfod->find[part](debuginfod->client, build_id, 0, &path);

    if (fd < 0)
        return nullptr;
    close(fd);
    return path;
}

void debuginfod_close(struct debuginfod *debuginfod)
{
    if (debuginfod)
        debuginfod->end(debuginfod->client);
    g_free(debuginfod);
}
