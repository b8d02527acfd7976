# SPDX-License-Identifier: GPL-2.0-or-later
"""Man pages and shell completion, made from what the programs say of themselves."""
