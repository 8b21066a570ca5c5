# The demo's classifier on a Cortex-M4. It needs arm-none-eabi-gcc and qemu-system-arm, and the
# program and the calibration data that `make demo` leaves in the project's build folder.
#
#   make            quantize the model, generate its code, and link the firmware
#   make run        classify a picture on the emulated board
#   make self-test  run the generated self-test there

QMILL ?= ../../build/qmill
MODEL ?= ../demo/model.onnx
CALIB ?= ../../build/demo/calib.npy
OUT ?= ../../build/cortex_m

CC := arm-none-eabi-gcc
CFLAGS := -mcpu=cortex-m4 -mthumb -Os -std=c99 -ffreestanding -Wall -Wextra -Werror -I$(OUT)
# No library at all, not even the compiler's.
LDFLAGS := -nostdlib -T board/mps2.ld
BOARD := $(wildcard board/*.c)
# With -icount, time passes by instructions, so the board's timer counts them.
QEMU := qemu-system-arm -machine mps2-an386 -icount shift=7 -display none -semihosting -kernel

.PHONY: all run self-test

all: $(OUT)/firmware.elf

run: $(OUT)/firmware.elf
	$(QEMU) $<

self-test: $(OUT)/self_test.elf
	$(QEMU) $<

$(OUT)/fashion.onnx: $(MODEL) $(CALIB) $(QMILL)
	mkdir -p $(OUT)
	$(QMILL) quantize $(MODEL) --calib $(CALIB) --target cmsis_nn --io int8 -o $@

$(OUT)/fashion.c $(OUT)/fashion_self_test.c &: $(OUT)/fashion.onnx
	$(QMILL) codegen $< -o $(OUT)

$(OUT)/firmware.elf: main.c
$(OUT)/self_test.elf: $(OUT)/fashion_self_test.c
$(OUT)/firmware.elf $(OUT)/self_test.elf: $(OUT)/fashion.c $(BOARD) board/board.h board/mps2.ld
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.c,$^) -o $@
	arm-none-eabi-size $@
