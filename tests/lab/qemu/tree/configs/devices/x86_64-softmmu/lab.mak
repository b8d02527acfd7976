# SPDX-License-Identifier: GPL-2.0-or-later
# The devices of the lab's machine. Leaving out the rest shortens the build.
CONFIG_I440FX=y
CONFIG_HPET=y
CONFIG_VIRTIO_PCI=y
CONFIG_VIRTIO_BLK=y
CONFIG_VIRTIO_SERIAL=y
