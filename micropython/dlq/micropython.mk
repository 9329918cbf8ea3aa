# For the ports that build with make, such as the unix port.
DLQ_COMPONENT := $(USERMOD_DIR)/../../components/esp-dl

SRC_USERMOD_C += $(wildcard $(USERMOD_DIR)/*.c)
CFLAGS_USERMOD += -I$(DLQ_COMPONENT)/include

# Paths that left USER_C_MODULES would put objects outside the build folder.
vpath dlq_%.c $(wildcard $(DLQ_COMPONENT)/src/*/)
DLQ_SOURCES := $(filter-out $(DLQ_COMPONENT)/src/matrix3d/%,$(wildcard $(DLQ_COMPONENT)/src/*/*.c))
SRC_USERMOD_LIB_C += $(notdir $(DLQ_SOURCES))
$(BUILD)/dlq_%.o: CFLAGS += -O2 -Wno-double-promotion -Wno-float-conversion
