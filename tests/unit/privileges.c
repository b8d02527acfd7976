/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the worker can no longer do, and what the broker will not do for it. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/broker.h"
#include "agent/confine.h"
#include "agent/limited-call.h"
#include "tests/support/program.h"

enum {
    WEB = 1,
    MAIL
};

static struct answer answer;

/* These three stand in for Xen. */
int control_call(struct control *, struct domprof_request *, void *, size_t)
{
    return 0;
}

GArray *xen_list_domains(const struct xen *)
{
    return nullptr;
}

char *xen_domain_name(const struct xen *, uint32_t domid, const uint8_t uuid[16])
{
    return g_strdup(domid == WEB && uuid[0] == 0 ? "web" : "mail");
}

static int ask(struct broker *broker, struct domprof_request request, uint32_t data_size)
{
    broker_serve(broker,
                 &(struct errand){.kind = ERRAND_CONTROL, .number = data_size, .request = request},
                 &answer);
    return answer.result;
}

static int admit(struct broker *broker, struct domprof_domain domain)
{
    return ask(broker, (struct domprof_request){.op = DOMPROF_OP_ADMIT, .u.admit = domain}, 0);
}

static void only_selected_guests_can_be_read(void **)
{
    g_auto(GStrv) selection = g_strsplit("web", ",", -1);
    g_auto(Broker) broker = {};
    struct domprof_request recipe = {.op = DOMPROF_OP_SET_RECIPE,
                                     .u.set_recipe = {.domain.domid = MAIL, .recipe.entry_va = 1}};

    broker_init(&broker, nullptr, nullptr, selection, nullptr);
    assert_int_equal(admit(&broker, (struct domprof_domain){.domid = WEB}), 0);
    assert_int_equal(admit(&broker, (struct domprof_domain){.domid = MAIL}), EPERM);
    assert_int_equal(admit(&broker, (struct domprof_domain){.domid = WEB, .uuid = {1}}), EPERM);
    assert_int_equal(ask(&broker, (struct domprof_request){.op = DOMPROF_OP_ADD_CPU},
                         DOMPROF_MAX_DATA_BYTES + 1),
                     EPERM);
    assert_int_equal(ask(&broker, recipe, 0), EPERM);
    recipe.u.set_recipe.domain.domid = WEB;
    assert_int_equal(ask(&broker, recipe, 0), 0);
}

static void a_confined_worker_cannot_change_the_session(void **)
{
    static const uint32_t ops[] = {DOMPROF_OP_OPEN, DOMPROF_OP_ADD_CPU, DOMPROF_OP_CLOSE,
                                   DOMPROF_OP_READ};
    g_auto(Broker) broker = {};

    broker_init(&broker, nullptr, nullptr, nullptr, nullptr);
    assert_int_equal(ask(&broker, (struct domprof_request){.op = DOMPROF_OP_OPEN}, 0), 0);
    broker_serve(&broker, &(struct errand){.kind = ERRAND_CONFINED}, &answer);
    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++)
        assert_int_equal(ask(&broker, (struct domprof_request){.op = ops[i]}, 0), EPERM);
}

static bool opens(struct broker *broker, const char *path)
{
    struct errand errand = {.kind = ERRAND_OPEN_PROGRAM};

    g_strlcpy(errand.text, path, sizeof(errand.text));

    const int fd = broker_serve(broker, &errand, &answer);

    return fd >= 0 && close(fd) == 0;
}

static void only_programs_in_symfs_are_opened(void **)
{
    g_auto(Broker) broker = {};

    program_output(
        "mkdir symfs symfs2 && echo secret >symfs/text && cp /bin/sh symfs && cp /bin/sh symfs2");
    broker_init(&broker, nullptr, nullptr, nullptr, "symfs");
    assert_true(opens(&broker, "symfs/sh"));
    assert_false(opens(&broker, "symfs/text"));
    assert_false(opens(&broker, "symfs2/sh"));
    assert_false(opens(&broker, "symfs/../symfs2/sh"));
    assert_false(opens(&broker, "/bin/sh"));
}

static void *return_argument(void *argument)
{
    return argument;
}

/* Returns the number of the first expectation that fails, or 0. */
static int try_things(pid_t parent)
{
    void *sealed =
        mmap((void *)LIMITED_CALL_VA, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    char *other = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int kept = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const int dropped = dup(STDERR_FILENO);

    confine_descriptors(&kept, 1);
    if (!confine_process(parent, kept, nullptr))
        return 1;

    const bool expected[] = {
        write(kept, "", 0) == 0,
        write(dropped, "", 0) < 0 && write(STDOUT_FILENO, "", 0) < 0,
        g_thread_join(g_thread_new(nullptr, return_argument, &answer)) == &answer,
        open("domprof.data", O_RDONLY | O_CLOEXEC) < 0 && errno == ENOSYS,
        socket(AF_UNIX, SOCK_STREAM, 0) < 0,
        mmap(nullptr, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED,
        kill(parent, 0) < 0 && errno == ENOSYS,
        limited_call_make(kept) < 0 && errno == ENOTTY,
        ioctl(kept, limited_call_ioctl, other) < 0 && errno == ENOSYS,
        mprotect(sealed, 1, PROT_READ | PROT_WRITE) < 0,
        munmap(sealed, 1) < 0 && munmap(nullptr, LIMITED_CALL_END_VA) < 0,
        madvise(sealed, 1, MADV_DONTNEED) < 0,
        mmap(sealed, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED,
        mremap(sealed, 1, 1 << 30, MREMAP_MAYMOVE) == MAP_FAILED,
        mremap(other, 1, 1, MREMAP_MAYMOVE | MREMAP_FIXED, sealed) == MAP_FAILED,
        munmap(other, 1) == 0,
        execl("/bin/false", "false", nullptr) < 0,
        fork() < 0,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        if (!expected[i])
            return (int)i + 2;
    return 0;
}

static void a_confined_process_keeps_only_memory_threads_and_descriptors(void **)
{
    const pid_t parent = getpid();
    const pid_t child = fork();
    int status;

    if (child == 0)
        _exit(try_things(parent));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_selected_guests_can_be_read),
        cmocka_unit_test(a_confined_worker_cannot_change_the_session),
        scratch_test(only_programs_in_symfs_are_opened),
        scratch_test(a_confined_process_keeps_only_memory_threads_and_descriptors),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
