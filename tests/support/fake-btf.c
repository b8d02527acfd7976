/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/fake-btf.h"

#include <bpf/btf.h>

#define IN_TASK(member)   offsetof(struct fake_task, member)
#define IN_MODULE(member) offsetof(struct fake_module, member)

struct member {
    const char *name;
    int type;
    size_t offset;
};

/* The members end with one of type 0. */
static int add_struct(struct btf *btf, const char *name, size_t size, const struct member *members)
{
    const int id = btf__add_struct(btf, name, size);

    for (const struct member *member = members; member->type != 0; member++) {
        if (btf__add_field(btf, member->name, member->type, member->offset * 8, 0) != 0)
            g_error("libbpf refused a member of %s", name);
    }
    return id;
}

#define STRUCT(name, size, ...)                                                                    \
    add_struct(btf, name, size, (const struct member[]){__VA_ARGS__, {0}})

GBytes *fake_btf_write(bool module_has_mem, bool cyclic_task)
{
    struct btf *btf = btf__new_empty();
    const int byte = btf__add_int(btf, "char", 1, 0);
    const int word = btf__add_int(btf, "int", 4, 0);
    const int quad = btf__add_int(btf, "long", 8, 0);
    const int pointer = btf__add_ptr(btf, 0);
    const int pid = btf__add_typedef(btf, "pid_t", word);
    const int comm = btf__add_array(btf, word, byte, 16);
    const int name = btf__add_array(btf, word, byte, 56);
    const int ids = STRUCT("", 8, {"pid", pid, 0}, {"tgid", pid, 4});
    const int link = STRUCT("list_head", 16, {"next", pointer, 0}, {"prev", pointer, 8});
    const int kobject = STRUCT("kobject", 8, {"sd", pointer, 0});
    const int module_kobject = STRUCT("module_kobject", 8, {"kobj", kobject, 0});
    const int kallsyms = STRUCT("mod_kallsyms", 24, {"symtab", pointer, 0}, {"num_symtab", word, 8},
                                {"strtab", pointer, 16});
    const int region = STRUCT("region", 16, {"base", pointer, 0},
                              {module_has_mem ? "size" : "text_size", word, 8});
    const int text = module_has_mem ? btf__add_array(btf, word, region, 1) : region;
    const int hot = STRUCT("", 8, {"current_task", pointer, 0});

    STRUCT("pcpu_hot", 64, {"", hot, FAKE_PCPU_HOT_CURRENT_TASK});
    STRUCT("kernfs_node", 8, {"id", quad, 0});
    STRUCT("module", sizeof(struct fake_module), {"state", word, IN_MODULE(state)},
           {"list", link, IN_MODULE(list)}, {"name", name, IN_MODULE(name)},
           {"mkobj", module_kobject, IN_MODULE(sysfs_node)},
           {module_has_mem ? "mem" : "core_layout", text, IN_MODULE(text_base)},
           {"core_kallsyms", kallsyms, IN_MODULE(symtab)});
    if (cyclic_task) {
        const int self = (int)btf__type_cnt(btf);

        STRUCT("task_struct", 8, {"", self, 0}, {"", self, 0}, {"", self, 0}, {"", self, 0},
               {"", self, 0}, {"", self + 100, 0});
    } else {
        STRUCT("task_struct", sizeof(struct fake_task), {"", ids, IN_TASK(pid)},
               {"start_time", quad, IN_TASK(start_time)}, {"comm", comm, IN_TASK(comm)});
    }

    uint32_t size;
    const void *raw = btf__raw_data(btf, &size);
    GBytes *bytes = g_bytes_new(raw, size);

    btf__free(btf);
    return bytes;
}
