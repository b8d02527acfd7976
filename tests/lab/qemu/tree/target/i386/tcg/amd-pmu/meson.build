# SPDX-License-Identifier: GPL-2.0-or-later
i386_softmmu_ss.add(when: 'CONFIG_TCG', if_true: files(
  'branch.c',
  'core.c',
  'counters.c',
  'ibs-fetch.c',
  'ibs-op.c',
  'memory.c',
  'msr.c',
))
