/* This machine's registers, by their numbers in DWARF. */
#ifndef SYMBOLS_MACHINE_H
#define SYMBOLS_MACHINE_H

#include <elf.h>
#include <stdint.h>

#if defined(__x86_64__)
enum { MACHINE = EM_X86_64, REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_PC = 16 };
#define MACHINE_CODE_BITS UINT64_MAX
#elif defined(__aarch64__)
enum { MACHINE = EM_AARCH64, REGISTER_FP = 29, REGISTER_LR, REGISTER_SP, REGISTER_PC };
#define MACHINE_CODE_BITS (UINT64_MAX >> 16) /* The rest may hold a return address's signature. */
#else
#error "corering runs on x86-64 and arm64"
#endif

enum { REGISTER_COUNT = REGISTER_PC + 1 };

#endif
