// A thread of execution that runs until it chooses to stop.
#pragma once
#include <cstddef>

#if defined(__x86_64__)

// Saves the registers that a call must keep, and goes on with another stack. swapcontext would make a system call.
extern "C" __attribute__((visibility("hidden"))) void swapStacks(void** from, void* to);
asm(R"(
  .pushsection .text
  .hidden swapStacks
  .globl swapStacks
swapStacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");

struct Fiber {
  void* stackPointer;

  // `entry` must never return.
  void start(char* stack, size_t bytes, void (*entry)()) {
    constexpr int SAVED_REGISTERS = 6;
    void** top = reinterpret_cast<void**>(stack + bytes);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(entry);
    stackPointer = top - 2 - SAVED_REGISTERS;
  }

  void switchTo(Fiber& next) { swapStacks(&stackPointer, next.stackPointer); }
};

#else
#include <ucontext.h>

struct Fiber {
  ucontext_t context;

  void start(char* stack, size_t bytes, void (*entry)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    makecontext(&context, entry, 0);
  }

  void switchTo(Fiber& next) { swapcontext(&context, &next.context); }
};

#endif
