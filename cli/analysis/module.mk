# A forged trace can hold times whose sums overflow. That must give wrong figures and no more.
$(BUILD)/obj/cli/analysis/%.o: OBJECT_FLAGS += -fwrapv
