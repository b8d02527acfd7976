# SPDX-License-Identifier: GPL-2.0-or-later
.PHONY: models

test: models

models:
	@./install-packages tests/model/packages.txt
	tests/run tests/model
