# SPDX-License-Identifier: GPL-2.0-or-later
# What `make install` adds to the programs, and `make deb [XEN_IMAGES=FOLDER]`.

.PHONY: install-manual install-units uninstall-extras deb setup-packaging-tests

datadir := $(DESTDIR)$(prefix)/share
unitdir := $(DESTDIR)$(prefix)/lib/systemd/system
UNITS := $(notdir $(basename $(wildcard packaging/systemd/*.in)))

install: install-manual install-units
uninstall: uninstall-extras

# Written in place, so that `sudo make install` leaves nothing of root's in the build folder.
install-manual: all
	umask 022 && packaging/write-manual $(BUILD)/domprof hypervisor/build-payload $(datadir)
	$(RM) -r $(datadir)/doc/domprof
	install -D -m 644 -t $(datadir)/doc/domprof README.md
	for file in $$(find docs -type f); do install -D -m 644 $$file $(datadir)/doc/domprof/$$file; done

install-units:
	for unit in $(UNITS); do \
	    sed 's|@bindir@|$(prefix)/bin|; s|@docdir@|$(prefix)/share/doc/domprof|' \
	        packaging/systemd/$$unit.in | install -D -m 644 /dev/stdin $(unitdir)/$$unit || exit; \
	done

uninstall-extras:
	$(RM) -r $(datadir)/doc/domprof
	$(RM) $(addprefix $(unitdir)/,$(UNITS)) $(addprefix $(datadir)/,man/man1/domprof.1 \
	    man/man[18]/domprof-*.[18] zsh/site-functions/_domprof \
	    $(foreach program,domprof domprof-build-payload, \
	        bash-completion/completions/$(program) fish/vendor_completions.d/$(program).fish))

# dpkg writes into the source tree and beside it, so it gets a copy. That copy's objects are kept.
DEB_SOURCES := Makefile README.md CHANGELOG.md agent debian decode docs hypervisor include packaging
DEB_TREE := $(BUILD)/deb/source

deb:
	@./install-packages debian/packages.txt
	$(RM) -r $(addprefix $(DEB_TREE)/,$(DEB_SOURCES)) $(BUILD)/deb/domprof*
	mkdir -p $(DEB_TREE) && cp -a $(DEB_SOURCES) $(DEB_TREE)
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL XEN_IMAGES=$(abspath $(XEN_IMAGES)) \
	    dpkg-buildpackage --build=binary --no-pre-clean --no-sign
	@ls $(BUILD)/deb/*.deb

test: setup-packaging-tests

setup-packaging-tests: setup-tests
	@./install-packages debian/packages.txt tests/packaging/packages.txt
