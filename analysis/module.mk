# A forged trace can hold times whose sums overflow. That must give wrong figures and no more.
$(BUILD)/obj/analysis/%.o $(BUILD)/obj/libtrace/replay/%.o $(BUILD)/obj/cli/text/%.o: \
	OBJECT_FLAGS += -fwrapv
