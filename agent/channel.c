/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* One byte, and perhaps a descriptor. */
struct reply {
    struct msghdr header;
    struct iovec vector;
    char byte;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void reply_init(struct reply *reply, bool with_fd)
{
    *reply = (struct reply){
        .header = {.msg_iov = &reply->vector,
                   .msg_iovlen = 1,
                   .msg_control = with_fd ? reply->control : nullptr,
                   .msg_controllen = with_fd ? sizeof(reply->control) : 0},
        .vector = {&reply->byte, 1},
    };
}

bool channel_open(struct channel *broker, struct channel *worker, GError **error)
{
    void *shared = mmap(nullptr, sizeof(*broker->shared), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int fds[2];

    if (shared == MAP_FAILED)
        return failure(error, "cannot allocate memory: %s", g_strerror(errno));
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) != 0) {
        munmap(shared, sizeof(*broker->shared));
        return failure(error, "cannot make a socket: %s", g_strerror(errno));
    }
    *broker = (struct channel){.fd = fds[0], .shared = shared};
    *worker = (struct channel){.fd = fds[1], .shared = shared};
    return true;
}

void channel_close(struct channel *channel)
{
    if (!channel->shared)
        return;
    close(channel->fd);
    munmap(g_steal_pointer(&channel->shared), sizeof(*channel->shared));
}

static void wait_for_turn(struct channel *channel)
{
    g_mutex_lock(&channel->lock);
    for (const unsigned int ticket = channel->next_ticket++; channel->turn != ticket;)
        g_cond_wait(&channel->turn_ended, &channel->lock);
    g_mutex_unlock(&channel->lock);
}

const struct answer *channel_ask(struct channel *channel, const struct errand *errand, int *fd)
{
    struct reply reply;

    reply_init(&reply, fd != nullptr);
    wait_for_turn(channel);
    if (TEMP_FAILURE_RETRY(write(channel->fd, errand, sizeof(*errand))) < 0 ||
        TEMP_FAILURE_RETRY(recvmsg(channel->fd, &reply.header, 0)) <= 0)
        _exit(ERROR_FAILED);

    const struct cmsghdr *passed = CMSG_FIRSTHDR(&reply.header);

    if (fd)
        *fd = -1;
    if (fd && passed)
        memcpy(fd, CMSG_DATA(passed), sizeof(*fd));
    return &channel->shared->answer;
}

void channel_release(struct channel *channel)
{
    g_mutex_lock(&channel->lock);
    if (++channel->turn != channel->next_ticket)
        g_cond_broadcast(&channel->turn_ended);
    g_mutex_unlock(&channel->lock);
}

void channel_tell(struct channel *channel, enum errand_kind kind, const char *text)
{
    struct errand errand = {.kind = kind};

    g_strlcpy(errand.text, text ? text : "", sizeof(errand.text));
    channel_ask(channel, &errand, nullptr);
    channel_release(channel);
}

bool channel_receive(struct channel *channel, struct errand *errand)
{
    const ssize_t size = TEMP_FAILURE_RETRY(read(channel->fd, errand, sizeof(*errand)));

    errand->text[sizeof(errand->text) - 1] = '\0';
    return size == sizeof(*errand);
}

void channel_reply(struct channel *channel, int fd)
{
    struct reply reply;
    struct cmsghdr *passed;

    reply_init(&reply, fd >= 0);
    passed = CMSG_FIRSTHDR(&reply.header);
    if (passed) {
        *passed = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(passed), &fd, sizeof(fd));
    }

    /* A worker that does not read its answers must not hold up the broker. */
    sendmsg(channel->fd, &reply.header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (fd >= 0)
        close(fd);
}
