/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/limited-call.h"

#define NOBODY 65534

void confine_descriptors(const int *kept, size_t count)
{
    int last = 0;

    for (size_t i = 0; i < count; i++)
        last = MAX(last, kept[i]);
    closefrom(last + 1);

    for (int fd = 0; fd < last; fd++) {
        bool is_kept = false;

        for (size_t i = 0; i < count; i++)
            is_kept |= kept[i] == fd;
        if (!is_kept)
            close(fd);
    }
}

static int add_rules(scmp_filter_ctx filter, int privcmd_fd)
{
    static const int allowed[] = {
        SCMP_SYS(brk),

        SCMP_SYS(close),         SCMP_SYS(fdatasync),       SCMP_SYS(fstat),
        SCMP_SYS(lseek),         SCMP_SYS(ppoll),           SCMP_SYS(pread64),
        SCMP_SYS(read),          SCMP_SYS(recvmsg),         SCMP_SYS(write),

        SCMP_SYS(clock_gettime), SCMP_SYS(clock_nanosleep), SCMP_SYS(getrandom),
        SCMP_SYS(gettimeofday),  SCMP_SYS(restart_syscall),

        SCMP_SYS(exit),          SCMP_SYS(exit_group),      SCMP_SYS(futex),
        SCMP_SYS(getpid),        SCMP_SYS(gettid),          SCMP_SYS(rseq),
        SCMP_SYS(rt_sigaction),  SCMP_SYS(rt_sigprocmask),  SCMP_SYS(rt_sigreturn),
        SCMP_SYS(sched_yield),   SCMP_SYS(set_robust_list),
    };
    const struct scmp_arg_cmp above_limited_call = SCMP_A0(SCMP_CMP_GE, LIMITED_CALL_END_VA, 0);
    const struct scmp_arg_cmp no_code = SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0);
    const struct {
        int call;
        unsigned int count;
        struct scmp_arg_cmp only_if[3];
    } limited[] = {
        {SCMP_SYS(ioctl),
         3,
         {SCMP_A0(SCMP_CMP_EQ, privcmd_fd, 0), SCMP_A1(SCMP_CMP_EQ, limited_call_ioctl, 0),
          SCMP_A2(SCMP_CMP_EQ, LIMITED_CALL_VA, 0)}},
        {SCMP_SYS(madvise), 1, {above_limited_call}},
        {SCMP_SYS(mmap), 2, {no_code, SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_FIXED, 0)}},
        {SCMP_SYS(mprotect), 2, {above_limited_call, no_code}},
        {SCMP_SYS(mremap), 2, {above_limited_call, SCMP_A3(SCMP_CMP_MASKED_EQ, MREMAP_FIXED, 0)}},
        {SCMP_SYS(munmap), 1, {above_limited_call}},
        {SCMP_SYS(clone), 1, {SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD)}},
        {SCMP_SYS(tgkill), 1, {SCMP_A0(SCMP_CMP_EQ, getpid(), 0)}},
        {SCMP_SYS(fcntl), 1, {SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0)}},
        /* glibc's fstat(). */
        {SCMP_SYS(newfstatat), 1, {SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH, 0)}},
    };
    int result = 0;

    for (size_t i = 0; result == 0 && i < G_N_ELEMENTS(allowed); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    for (size_t i = 0; result == 0 && i < G_N_ELEMENTS(limited); i++)
        result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, limited[i].call, limited[i].count,
                                        limited[i].only_if);
    return result;
}

/* ENOSYS, since that is what libraries cope with. Returns 0 or a negative errno value. */
static int filter_system_calls(int privcmd_fd)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    int result = filter ? add_rules(filter, privcmd_fd) : -ENOMEM;

    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

bool confine_process(pid_t parent, int privcmd_fd, GError **error)
{
    /* These read files on their first use. */
    (void)g_random_int();
    (void)g_get_home_dir();

    /* If dom0 runs out of memory, the profiler should be the first to go. */
    g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0,
                             nullptr);

    if (geteuid() == 0 &&
        (setgroups(0, nullptr) != 0 || setgid(NOBODY) != 0 || setuid(NOBODY) != 0))
        return failure(error, "cannot give up root's privileges: %s", g_strerror(errno));

    /* A change of user resets both. */
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(ERROR_FAILED);

    const int result = filter_system_calls(privcmd_fd);

    return result == 0 ||
           failure(error,
                   "cannot confine the process that reads guests: %s; boot a dom0 kernel "
                   "with CONFIG_SECCOMP_FILTER",
                   g_strerror(-result));
}
