/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/fake-btf.h"

#include <bpf/btf.h>

#include "tests/support/fake-objects.h"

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

/* These describe a member of struct fake_TYPE; a nested one is wrapped in a struct of its own. */
#define IN(type, member)     offsetof(struct fake_##type, member)
#define QUAD(type, member)   {#member, quad, IN(type, member)}
#define WRAPPED(inner, type) STRUCT("", btf__resolve_size(btf, type), {inner, type, 0})

static void add_memory_types(struct btf *btf, int word, int quad, bool is_recent)
{
    const int context =
        STRUCT("", 24, {"ctx_id", quad, 0}, {"vdso", quad, 8}, {"vdso_image", quad, 16});
    const int rb_node = STRUCT("", 24, {"rb_right", quad, 8}, {"rb_left", quad, 16});

    STRUCT("mm_struct", sizeof(struct fake_mm),
           {is_recent ? "mm_mt" : "mm_rb", WRAPPED(is_recent ? "ma_root" : "rb_node", quad), 0},
           QUAD(mm, pgd), QUAD(mm, start_stack), {"mm_users", word, IN(mm, mm_users)},
           {"context", context, IN(mm, ctx_id)});
    STRUCT("vm_area_struct", sizeof(struct fake_vma), QUAD(vma, vm_start), QUAD(vma, vm_end),
           QUAD(vma, vm_mm), QUAD(vma, vm_flags), QUAD(vma, vm_pgoff), QUAD(vma, vm_file),
           {"vm_rb", rb_node, IN(vma, rb_parent)});
    STRUCT("maple_range_64", sizeof(struct fake_maple_range), QUAD(maple_range, parent),
           {"pivot", btf__add_array(btf, word, quad, 15), IN(maple_range, pivot)},
           {"slot", btf__add_array(btf, word, quad, 16), IN(maple_range, slot)});
    STRUCT("maple_arange_64", sizeof(struct fake_maple_arange), QUAD(maple_arange, parent),
           {"pivot", btf__add_array(btf, word, quad, 9), IN(maple_arange, pivot)},
           {"slot", btf__add_array(btf, word, quad, 10), IN(maple_arange, slot)});
    STRUCT("vdso_image", sizeof(struct fake_vdso), QUAD(vdso, data), QUAD(vdso, size));
    STRUCT("page", sizeof(struct fake_page), QUAD(page, flags), QUAD(page, compound_head),
           QUAD(page, mapping), QUAD(page, index));
    STRUCT("xa_node", sizeof(struct fake_xa_node), {"shift", btf__add_int(btf, "u8", 1, 0), 0},
           {"slots", btf__add_array(btf, word, quad, 64), IN(xa_node, slots)});
    btf__add_enum(btf, "pageflags", 4);
    btf__add_enum_value(btf, "PG_uptodate", FAKE_PAGE_UPTODATE_BIT);
}

static void add_file_types(struct btf *btf, int word, int quad, int link)
{
    const int path = STRUCT("", 16, QUAD(path, mnt), QUAD(path, dentry));
    const int mapping = STRUCT("", 24, {"host", quad, 0}, {"i_pages", WRAPPED("xa_head", quad), 8},
                               {"nrpages", quad, 16});
    const int name = STRUCT("", 16, {"len", word, 0}, {"name", quad, 8});
    const int vfsmount = STRUCT("", 16, {"mnt_root", quad, 0}, {"mnt_sb", quad, 8});

    STRUCT("file", IN(file, user_path), {"f_path", path, 0}, QUAD(file, f_mapping));
    STRUCT("backing_file", sizeof(struct fake_file), {"user_path", path, IN(file, user_path)});
    STRUCT("inode", sizeof(struct fake_inode), {"i_mode", btf__add_int(btf, "u16", 2, 0), 0},
           {"i_generation", word, IN(inode, i_generation)}, QUAD(inode, i_sb),
           QUAD(inode, i_mapping), QUAD(inode, i_ino), QUAD(inode, i_size),
           QUAD(inode, i_mtime_sec), {"i_dentry", WRAPPED("first", quad), IN(inode, first_alias)},
           {"i_data", mapping, IN(inode, host)});
    STRUCT("dentry", sizeof(struct fake_dentry), QUAD(dentry, d_parent), QUAD(dentry, d_inode),
           QUAD(dentry, d_sb), {"d_hash", link, IN(dentry, d_hash)},
           {"d_alias", link, IN(dentry, d_alias)}, {"d_name", name, IN(dentry, len)});
    STRUCT("mount", sizeof(struct fake_mount), QUAD(mount, mnt_parent), QUAD(mount, mnt_mountpoint),
           {"mnt", vfsmount, IN(mount, mnt_root)}, {"mnt_mounts", link, IN(mount, mnt_mounts)},
           {"mnt_child", link, IN(mount, mnt_child)});
    STRUCT("super_block", sizeof(struct fake_super_block), QUAD(super_block, s_magic),
           QUAD(super_block, s_mounts));
    STRUCT("fs_struct", sizeof(struct fake_path), {"root", path, 0});
}

static void add_process_types(struct btf *btf, int word, int quad)
{
    const int upid = STRUCT("upid", 8, {"nr", word, 0});
    const int xarray = WRAPPED("xa_head", quad);
    const int idr = WRAPPED("idr_rt", xarray);

    STRUCT("pid_namespace", 8, {"idr", idr, 0});
    STRUCT("pid", sizeof(struct fake_pid), {"level", word, 0},
           {"tasks", WRAPPED("first", quad), IN(pid, first_task)},
           {"numbers", upid, IN(pid, numbers)});
    STRUCT("css_set", 16, {"dfl_cgrp", quad, 8});
    STRUCT("cgroup", 24, {"kn", quad, 16});
    STRUCT("pt_regs", FAKE_REGS_SIZE, {"r15", quad, 0});
}

GBytes *fake_btf_write(bool is_recent, bool cyclic_task, bool with_processes)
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
    const int region =
        STRUCT("region", 16, {"base", pointer, 0}, {is_recent ? "size" : "text_size", word, 8});
    const int text = is_recent ? btf__add_array(btf, word, region, 1) : region;
    const int arch = STRUCT("", 24, {"num_orcs", word, 0}, {"orc_unwind_ip", pointer, 8},
                            {"orc_unwind", pointer, 16});
    const int hot = STRUCT("", 8, {"current_task", pointer, 0});

    STRUCT("pcpu_hot", 64, {"", hot, FAKE_PCPU_HOT_CURRENT_TASK});
    STRUCT("kernfs_node", sizeof(struct fake_kernfs_node), QUAD(kernfs_node, id),
           {"count", word, IN(kernfs_node, count)}, QUAD(kernfs_node, parent),
           QUAD(kernfs_node, name));
    if (with_processes) {
        add_memory_types(btf, word, quad, is_recent);
        add_file_types(btf, word, quad, link);
        add_process_types(btf, word, quad);
        STRUCT("bpf_ksym", sizeof(struct fake_bpf_symbol), QUAD(bpf_symbol, start),
               QUAD(bpf_symbol, end),
               {"name", btf__add_array(btf, word, byte, 128), IN(bpf_symbol, name)},
               {"lnode", link, IN(bpf_symbol, lnode)});
    }
    STRUCT("module", sizeof(struct fake_module), {"state", word, IN_MODULE(state)},
           {"list", link, IN_MODULE(list)}, {"name", name, IN_MODULE(name)},
           {"mkobj", module_kobject, IN_MODULE(sysfs_node)},
           {is_recent ? "mem" : "core_layout", text, IN_MODULE(text_base)},
           {"core_kallsyms", kallsyms, IN_MODULE(symtab)}, {"arch", arch, IN_MODULE(num_orcs)});
    if (cyclic_task) {
        const int self = (int)btf__type_cnt(btf);

        STRUCT("task_struct", 8, {"", self, 0}, {"", self, 0}, {"", self, 0}, {"", self, 0},
               {"", self, 0}, {"", self + 100, 0});
    } else {
        STRUCT("task_struct", sizeof(struct fake_task), {"", ids, IN_TASK(pid)},
               {"start_time", quad, IN_TASK(start_time)}, {"comm", comm, IN_TASK(comm)},
               {"stack", with_processes ? quad : 0, IN_TASK(stack)}, QUAD(task, mm), QUAD(task, fs),
               QUAD(task, cgroups), {"pid_links", link, IN_TASK(pid_links)});
    }

    uint32_t size;
    const void *raw = btf__raw_data(btf, &size);
    GBytes *bytes = g_bytes_new(raw, size);

    btf__free(btf);
    return bytes;
}
