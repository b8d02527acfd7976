# SPDX-License-Identifier: GPL-2.0-or-later
"""Holds --children and call trees to a plain count of random stacks."""

import random
from collections import Counter

from made_recording import KERNEL, UNKNOWN, USER, XEN, FolderTest, Recording


def flatten(nodes, path=()):
    for node in nodes:
        here = (*path, node.get("symoff", node["sym"]))
        yield here, node["samples"]
        yield from flatten(node["children"], here)


def prefixes(paths):
    return Counter(tuple(path[:end]) for path in paths for end in range(1, len(path) + 1))


class Trees(FolderTest):
    def write_random(self):
        """Returns each domain's stacks, leaf first. Many recur, and some have no callers."""
        choose = random.Random(1)
        recording = Recording()
        image = recording.image("/bin/app")
        places = {name: [recording.location(USER, image, 64 * n + i, (name, 64 * n)) for i in (1, 2)]
                  for n, name in enumerate("abcdef")}
        stacks = {}
        for domain in "web", "db":
            context = recording.context(domain)
            stacks[domain] = [choose.choices("abcdef", k=choose.randint(1, 7)) for _ in range(500)]
            for stack in stacks[domain]:
                recording.sample(context, *(choose.choice(places[name]) for name in stack))
        self.save(recording)
        return stacks

    def test_children_count_a_sample_once(self):
        stacks = self.write_random()
        self.assertEqual(self.counts("domain,sym", "--children"),
                         Counter(f"{domain} {name}" for domain in stacks
                                 for stack in stacks[domain] for name in set(stack)))

    def test_trees_hold_every_stack(self):
        stacks = self.write_random()
        for order, step in ("callee", 1), ("caller", -1):
            trees = {row["domain"]: dict(flatten(row["tree"]))
                     for row in self.rows(f"-s domain -g {order},0")}
            self.assertEqual(trees, {domain: prefixes(stack[::step] for stack in stacks[domain])
                                     for domain in stacks})

    def test_with_children_trees_start_at_the_row_and_stop_at_the_limit(self):
        stacks = self.write_random()
        for order, step in ("callee", 1), ("caller", -1):
            rows = self.rows(f"--children -s domain,sym -g graph,0.95,{order}")
            self.assertEqual(len(rows), 12)
            for row in rows:
                paths = [stack[::step] for stack in stacks[row["domain"]] if row["sym"] in stack]
                counts = prefixes(path[path.index(row["sym"]):] for path in paths)
                self.assertEqual(dict(flatten(row["tree"])),
                                 {path: count for path, count in counts.items() if count >= 10})

    def test_text_shows_modes_and_unnamed_addresses(self):
        recording = Recording()
        context = recording.context("web")
        stack = [recording.location(XEN, recording.image("[xen]"), 8, ("do_mmu", 0)),
                 recording.location(KERNEL, recording.image("[kernel]"), 8, ("\x1bfault", 0)),
                 recording.location(USER, recording.image("/bin/app"), 0x1234)]
        recording.sample(context, *stack, count=3)
        recording.sample(context, stack[2])
        self.save(recording)
        self.assertIn("          100.00%  user      - app+0x1234\n"
                      "           75.00%  kernel      - \\x1bfault ([kernel])\n"
                      "           75.00%  xen           do_mmu ([xen])\n",
                      self.output("domprof report -g -s domain"))
        self.assertIn("user 0x1234 app+0x1234 (app)\n", self.output("domprof script"))
        self.assertEqual(self.counts("dso,sym", "--symoff app+0x1234"), {f"/bin/app {UNKNOWN}": 1})
        self.assertIn("caller or callee", self.run_shell("domprof report -g upward", 2).stderr)
        self.assertIn("CSV", self.run_shell("domprof report -g --format csv", 2).stderr)

    def test_what_is_not_known_is_not_made_up(self):
        recording = Recording()
        recording.sample(recording.context("web"), 0, cpu=1)
        self.save(recording)
        self.assertEqual(self.counts("cpu"), {UNKNOWN: 1})
        self.assertNotRegex(self.output("domprof report"), "1970|Cost")
