MAN_PAGES := $(BUILD)/share/man

ifneq ($(call optional,man,$(shell command -v lowdown)),)
all: $(MAN_PAGES)/man1/corering.1
INSTALLED += $(call as_built,$(MAN_PAGES))
else
LEFT_OUT += man
endif
$(MAN_PAGES)/man1/corering.1: $(BUILD)/bin/corering $(BUILD)/bin/collectord \
		libproducer/include/corering.h README.md $(wildcard docs/*.md packaging/man/*)
	VERSION=$(VERSION) packaging/man/pages.sh $(BUILD)/bin $(MAN_PAGES)

# bash-completion looks for a file with the name of the command.
COMPLETIONS := $(addprefix $(BUILD)/share/bash-completion/completions/,corering collectord)
all: $(COMPLETIONS)
$(COMPLETIONS): packaging/completion.bash
	install -D -m 644 $< $@

INSTALLED += $(call as_built,$(COMPLETIONS)) \
	$(call into,lib/pkgconfig,packaging/corering.pc.in) \
	$(call into,lib/cmake/corering,$(wildcard packaging/*.cmake.in)) \
	$(call into,share/doc/corering,README.md CHANGELOG.md docs examples)

.PHONY: install uninstall dist deb
INSTALLER = VERSION=$(VERSION) SONAME=$(SONAME) packaging/install.sh

install: all
	@$(INSTALLER) $(call quoted,$(DESTDIR)) $(call quoted,$(PREFIX)) $(INSTALLED)

uninstall:
	@$(INSTALLER) $(call quoted,$(DESTDIR)) $(call quoted,$(PREFIX))

dist:
	@packaging/dist.sh corering-$(VERSION) $(BUILD)

deb: all
	@VERSION=$(VERSION) SONAME=$(SONAME) packaging/deb.sh $(BUILD) $(INSTALLED)
