// Decodes PTX as NVRTC writes it: one statement a line, and every function inlined. It refuses what it does not know.
#pragma once
#include <set>
#include <sstream>

#include "whole-warp.h"

namespace ptx {

using Words = std::vector<std::string>;

// Punctuation only separates, since an instruction's name says what each of its operands is.
inline Words wordsOf(std::string line) {
  line = line.substr(0, line.find("//"));
  std::ranges::replace_if(line, [](char c) { return strchr(",;|{}()[]<>", c); }, ' ');
  std::istringstream stream(line);
  Words words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

// The statements from a kernel's `.entry` to its closing brace.
class KernelParser {
 public:
  KernelParser(Kernel& kernel, const std::map<std::string, size_t>& sharedSizes)
      : kernel(kernel), sharedSizes(sharedSizes) {
    for (const char* name : {"tid.x", "ntid.x", "ctaid.x", "ctaid.y", "ctaid.z", "nctaid.x", "nctaid.y", "nctaid.z"}) {
      operands.emplace(std::string("%") + name, Operand{static_cast<int>(operands.size())});
    }
  }

  void read(const Words& words, int line) {
    const std::string& first = words[0];
    if (first == ".param") addParameter(words);
    else if (first == ".maxntid") kernel.maxThreads = stoi(words[1]);
    else if (first == ".reg") isWideByPrefix[words[2]] = words[1].ends_with("64");
    else if (first.ends_with(':')) labels[first.substr(0, first.size() - 1)] = kernel.code.size();
    else if (first == "griddepcontrol.wait") kernel.waitsFirst |= kernel.code.empty();
    else if (first == "griddepcontrol.launch_dependents") return;
    else if (first != ".minnctapersm" && first != ".pragma") addInstruction(words, line);
  }

  void finish() {
    for (const auto& [branch, label] : branches) kernel.code[branch].target = labels.at(label);
    kernel.code.push_back({.flow = Instruction::RETURN});
  }

 private:
  Kernel& kernel;
  const std::map<std::string, size_t>& sharedSizes;
  std::map<std::string, bool> isWideByPrefix;
  std::map<std::string, Operand> operands;
  std::map<std::string, int> labels;
  std::map<int, std::string> branches;

  // `.param .u64 name`, or `.param .align 8 .b8 name[64]`
  void addParameter(const Words& words) {
    const bool isStruct = words[1] == ".align";
    const size_t bytes = isStruct ? stoi(words[5]) : stoi(words[1].substr(2)) / 8;
    const size_t alignment = isStruct ? stoi(words[2]) : bytes;
    const size_t end = kernel.parameters.empty() ? 0 : kernel.parameters.back().offset + kernel.parameters.back().bytes;
    const size_t offset = (end + alignment - 1) / alignment * alignment;
    kernel.parameters.push_back({offset, bytes});
    operands[words[isStruct ? 4 : 2]] = constant(offset);
  }

  void addInstruction(Words words, int line) {
    Instruction instruction = {.line = line};
    if (words[0].starts_with('@')) {
      instruction.guardIsNegated = words[0][1] == '!';
      instruction.guard = operand(words[0].substr(words[0].find('%'))).slot;
      words.erase(words.begin());
    }
    const std::string& name = words[0];
    kernel.readsConstants |= name.starts_with("ld.global.nc");
    if (name == "bra" || name == "bra.uni") {
      instruction.flow = Instruction::BRANCH;
      branches[kernel.code.size()] = words[1];
    } else if (name == "ret") {
      instruction.flow = Instruction::RETURN;
    } else if (words == Words{"bar.sync", "0"}) {
      instruction.flow = Instruction::BARRIER;
    } else {
      decode(words, instruction);
    }
    if (instruction.guard >= 0 && instruction.flow != Instruction::PLAIN && instruction.flow != Instruction::BRANCH) {
      throw Fault("the interpreter knows no guard on " + name);
    }
    kernel.code.push_back(instruction);
  }

  void decode(const Words& words, Instruction& instruction) {
    static const std::pair<InstructionSet, Instruction::Flow> KNOWN[] = {
        {Arithmetic().instructions, Instruction::PLAIN},
        {loadsAndStores(), Instruction::PLAIN},
        {wholeWarpInstructions(), Instruction::WHOLE_WARP},
    };
    for (const auto& [instructions, flow] : KNOWN) {
      if (!instructions.contains(words[0])) continue;
      instruction.execute = instructions.at(words[0]);
      instruction.flow = flow;
    }
    if (!instruction.execute) throw Fault("the interpreter does not know " + words[0]);
    for (size_t i = 1; i < words.size(); i++) {
      const size_t plus = words[i].find('+');
      if (plus != std::string::npos) instruction.offset = stoll(words[i].substr(plus + 1));
      instruction.operands.push_back(operand(words[i].substr(0, plus)));
    }
  }

  // Slots are handed out in the order of first use, so straight code walks through memory.
  Operand operand(const std::string& word) {
    if (!operands.contains(word)) operands[word] = word.starts_with('%') ? newRegister(word) : constant(valueOf(word));
    return operands[word];
  }

  Operand newRegister(const std::string& name) {
    const auto declared = isWideByPrefix.find(name.substr(0, name.find_first_of("0123456789")));
    if (declared == isWideByPrefix.end()) throw Fault("the interpreter does not know " + name);
    return takeSlots(declared->second);
  }

  uint64_t valueOf(const std::string& word) {
    if (word.starts_with("0f")) return stoull(word.substr(2), nullptr, 16);
    if (!sharedSizes.contains(word)) return stoull(word, nullptr, 0);
    kernel.sharedSizes.push_back(sharedSizes.at(word));
    return kernel.sharedSizes.size() << AddressSpace::SHARED_BITS;
  }

  Operand constant(uint64_t value) {
    const Operand wide = takeSlots(true);
    kernel.constants[wide.slot] = value;
    kernel.constants[wide.slot + 1] = value >> 32;
    return wide;
  }

  Operand takeSlots(bool isWide) { return {std::exchange(kernel.slots, kernel.slots + 1 + isWide), isWide}; }
};

struct Program {
  int target = 0;  // 75 for sm_75
  std::map<std::string, Kernel> kernels;

  explicit Program(const std::string& text) {
    std::istringstream lines(text);
    int number = 1;
    try {
      for (std::string line; std::getline(lines, line); number++) read(line, number);
    } catch (const std::exception& error) {
      throw Fault("at line " + std::to_string(number) + ", " + error.what());
    }
  }

 private:
  std::map<std::string, size_t> sharedSizes;
  std::unique_ptr<KernelParser> parser;

  void read(const std::string& line, int number) {
    const Words words = wordsOf(line);
    if (line == "}") std::exchange(parser, nullptr)->finish();
    if (words.empty()) return;
    if (words[0] == ".target") {
      target = stoi(words[1].substr(strlen("sm_")));
    } else if (words[0] == ".shared") {  // .shared .align 16 .b8 name[bytes]
      sharedSizes[words[4]] = stoi(words[5]);
    } else if (words[0] == ".extern") {  // .extern .shared .align 16 .b8 name[]
      sharedSizes[words.back()] = Kernel::DYNAMIC;
    } else if (words[0] == ".visible" && words[1] == ".entry") {
      parser = std::make_unique<KernelParser>(kernels[words[2]] = {.name = words[2]}, sharedSizes);
    } else if (parser) {
      parser->read(words, number);
    }
  }
};

}  // namespace ptx
