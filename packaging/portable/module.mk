# make portable builds everything once more, for glibc 2.28, and packs what `make install` installs.
MACHINE := $(shell uname -m)
PORTABLE_FOLDER := $(BUILD)/portable
PORTABLE := $(abspath $(PORTABLE_FOLDER))
PORTABLE_NAME := corering-$(VERSION)-linux-$(MACHINE)
PORTABLE_TOOLS := $(PORTABLE)/tools
PORTABLE_LIBS := $(PORTABLE_TOOLS)/libraries/lib
PORTABLE_MAKE = PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$(PORTABLE_TOOLS)/borrowed/lib/pkgconfig:$(PORTABLE_LIBS)/pkgconfig \
	$(MAKE) BUILD=$(PORTABLE)/build CUDA_HOME=$(PORTABLE_TOOLS)/cuda \
	CC=$(PORTABLE_TOOLS)/compiler/bin/$(MACHINE)-conda-linux-gnu-gcc CFLAGS=-O2 \
	CPPFLAGS="$(foreach part,borrowed libraries,-isystem $(PORTABLE_TOOLS)/$(part)/include)" \
	LDFLAGS="-L$(PORTABLE_TOOLS)/borrowed/lib -L$(PORTABLE_LIBS) -Wl,--as-needed,--build-id,-rpath,$(PORTABLE_LIBS),-rpath-link,$(PORTABLE_LIBS)" \
	$(foreach family,openmpi mpich,MPI_CFLAGS_$(family)="-isystem $(PORTABLE_TOOLS)/$(family)/include")

$(PORTABLE_FOLDER)/tools/ready: packaging/portable/tools.sh
	@rm -rf $(call quoted,$(PORTABLE))
	@$< $(call quoted,$(PORTABLE_TOOLS))

.PHONY: portable
portable: $(PORTABLE_FOLDER)/tools/ready
	@rm -rf $(PORTABLE)/$(PORTABLE_NAME)
	+@$(PORTABLE_MAKE) install DESTDIR=$(PORTABLE) PREFIX=/$(PORTABLE_NAME)
	@packaging/portable/pack.sh $(PORTABLE_TOOLS) $(PORTABLE)/$(PORTABLE_NAME) \
		$(BUILD)/$(PORTABLE_NAME).tar.gz
