# SPDX-License-Identifier: GPL-2.0-only
"""The builder of the sampler's live patch payload. command.build() is the outline."""
