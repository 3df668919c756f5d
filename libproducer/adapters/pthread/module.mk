# It names the places where threads wait.
$(call adapter,pthread): $(call adapter_objects,common/code.c)
