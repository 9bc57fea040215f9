// The instructions in which each lane works alone on registers, as the PTX manual defines them.
// `.approx` ones are exact here, so they differ from a GPU's in the last bits.
#pragma once
#include <cmath>
#include <limits>
#include <utility>

#include "machine.h"

namespace ptx {

using InstructionSet = std::map<std::string, Execute>;

// The operands' types are those of `Function`. It is called for inactive lanes too, so it must never trap.
template <class Function, class Result, class... Sources>
Execute lanewise(Function, Result (*)(Sources...)) {
  return [](Warp& warp, const Instruction& instruction, Mask active) {
    [&]<size_t... source>(std::index_sequence<source...>) {
      const int slots[] = {instruction.operands[source + 1].slot...};
      std::conditional_t<std::is_same_v<Result, bool>, uint32_t, Result> results[LANES];
      for (unsigned lane = 0; lane < LANES; lane++) results[lane] = Function{}(warp.get<Sources>(slots[source], lane)...);
      warp.set(instruction.operands[0].slot, results, active);
    }(std::index_sequence_for<Sources...>{});
  };
}

inline uint32_t toBf16(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

class Arithmetic {
 public:
  InstructionSet instructions;

  Arithmetic() {
    addIntegers<uint16_t, int16_t>("16");
    addIntegers<uint32_t, int32_t>("32");
    addIntegers<uint64_t, int64_t>("64");
    addWideProducts<uint16_t, uint32_t>("u16");
    addWideProducts<int16_t, int32_t>("s16");
    addWideProducts<uint32_t, uint64_t>("u32");
    addWideProducts<int32_t, int64_t>("s32");
    addBitFields();
    addPredicates();
    addFloats();
    addConversions();
  }

 private:
  template <class Function>
  void add(const std::string& name, Function function) {
    instructions[name] = lanewise(function, +function);
  }

  void alias(const std::string& name, const std::string& existing) { instructions[name] = instructions.at(existing); }

  // Operations that are the same for signed and unsigned types use unsigned ones, for which overflow is defined.
  template <class Bits, class Signed>
  void addIntegers(const std::string& width) {
    const std::string b = ".b" + width;
    add("mov" + b, [](Bits a) { return a; });
    add("selp" + b, [](Bits a, Bits b, bool first) { return first ? a : b; });
    add("add" + b, [](Bits a, Bits b) -> Bits { return a + b; });
    add("sub" + b, [](Bits a, Bits b) -> Bits { return a - b; });
    add("neg" + b, [](Bits a) -> Bits { return -a; });
    add("mul.lo" + b, [](Bits a, Bits b) -> Bits { return 1u * a * b; });
    add("mad.lo" + b, [](Bits a, Bits b, Bits c) -> Bits { return 1u * a * b + c; });
    add("and" + b, [](Bits a, Bits b) -> Bits { return a & b; });
    add("or" + b, [](Bits a, Bits b) -> Bits { return a | b; });
    add("xor" + b, [](Bits a, Bits b) -> Bits { return a ^ b; });
    add("not" + b, [](Bits a) -> Bits { return ~a; });
    add("shl" + b, [](Bits a, uint32_t by) -> Bits { return by < 8 * sizeof a ? a << by : 0; });
    add("setp.eq" + b, [](Bits a, Bits b) { return a == b; });
    add("setp.ne" + b, [](Bits a, Bits b) { return a != b; });
    for (const std::string name : {"mov", "selp", "add", "sub", "neg", "mul.lo", "mad.lo", "setp.eq", "setp.ne"}) {
      alias(name + ".u" + width, name + b);
      alias(name + ".s" + width, name + b);
    }
    addSignAware<Bits>(".u" + width);
    addSignAware<Signed>(".s" + width);
  }

  template <class Integer>
  void addSignAware(const std::string& type) {
    addOrder<Integer>(type);
    add("min" + type, [](Integer a, Integer b) { return a < b ? a : b; });
    add("max" + type, [](Integer a, Integer b) { return a > b ? a : b; });
    add("div" + type, [](Integer a, Integer b) -> Integer { return b == 0 ? -1 : __int128{a} / b; });
    add("rem" + type, [](Integer a, Integer b) -> Integer { return b == 0 ? -1 : __int128{a} % b; });
    add("shr" + type, [](Integer a, uint32_t by) -> Integer { return by < 8 * sizeof a ? a >> by : -(a < 0); });
  }

  template <class Number>
  void addOrder(const std::string& type) {
    add("setp.lt" + type, [](Number a, Number b) { return a < b; });
    add("setp.le" + type, [](Number a, Number b) { return a <= b; });
    add("setp.gt" + type, [](Number a, Number b) { return a > b; });
    add("setp.ge" + type, [](Number a, Number b) { return a >= b; });
  }

  template <class Integer, class Wide>
  void addWideProducts(const std::string& type) {
    add("mul.wide." + type, [](Integer a, Integer b) -> Wide { return Wide{a} * b; });
    add("mul.hi." + type, [](Integer a, Integer b) -> Integer { return Wide{a} * b >> 8 * sizeof a; });
  }

  static uint32_t field(uint32_t start, uint32_t length) {
    return ((uint64_t{1} << std::min(length & 0xff, 32u)) - 1) << std::min(start & 0xff, 32u);
  }

  void addBitFields() {
    add("bfe.u32", [](uint32_t from, uint32_t start, uint32_t length) -> uint32_t {
      return (from & field(start, length)) >> (start & 31);
    });
    add("bfi.b32", [](uint32_t bits, uint32_t into, uint32_t start, uint32_t length) -> uint32_t {
      return (into & ~field(start, length)) | (bits << (start & 31) & field(start, length));
    });
  }

  void addPredicates() {
    add("mov.pred", [](bool a) { return a; });
    add("not.pred", [](bool a) { return !a; });
    for (const std::string name : {"and", "or", "xor"}) alias(name + ".pred", name + ".b32");
  }

  static float flushed(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? 0 * value : value; }

  void addFloats() {
    alias("mov.f32", "mov.b32");
    alias("selp.f32", "selp.b32");
    add("add.f32", [](float a, float b) { return a + b; });
    add("sub.f32", [](float a, float b) { return a - b; });
    add("mul.f32", [](float a, float b) { return a * b; });
    for (const std::string name : {"add", "sub", "mul"}) alias(name + ".rn.f32", name + ".f32");
    add("div.rn.f32", [](float a, float b) { return a / b; });
    add("fma.rn.f32", [](float a, float b, float c) { return fmaf(a, b, c); });
    add("fma.rm.f32", [](float a, float b, float c) {
      const double exact = double{a} * b + c;
      const float nearest = exact;
      return nearest > exact ? nextafterf(nearest, -INFINITY) : nearest;
    });
    add("abs.f32", [](float a) { return fabsf(a); });
    add("neg.f32", [](float a) { return -a; });
    add("min.f32", [](float a, float b) { return fminf(a, b); });
    add("max.f32", [](float a, float b) { return fmaxf(a, b); });
    add("sqrt.rn.f32", [](float a) { return sqrtf(a); });
    add("rcp.rn.f32", [](float a) { return 1 / a; });
    add("rcp.approx.ftz.f32", [](float a) { return flushed(1 / flushed(a)); });
    add("ex2.approx.ftz.f32", [](float a) { return flushed(exp2f(a)); });

    addOrder<float>(".f32");
    add("setp.eq.f32", [](float a, float b) { return a == b; });
    add("setp.ne.f32", [](float a, float b) { return a < b || a > b; });
    add("setp.num.f32", [](float a, float b) { return !std::isunordered(a, b); });
    // These are also true where either side is NaN.
    add("setp.equ.f32", [](float a, float b) { return !(a < b || a > b); });
    add("setp.neu.f32", [](float a, float b) { return a != b; });
    add("setp.ltu.f32", [](float a, float b) { return !(a >= b); });
    add("setp.leu.f32", [](float a, float b) { return !(a > b); });
    add("setp.gtu.f32", [](float a, float b) { return !(a <= b); });
    add("setp.geu.f32", [](float a, float b) { return !(a < b); });
  }

  template <class From>
  void addConversionsFrom(const std::string& type) {
    add("cvt.u16." + type, [](From a) -> uint16_t { return a; });
    add("cvt.u32." + type, [](From a) -> uint32_t { return a; });
    add("cvt.u64." + type, [](From a) -> uint64_t { return a; });
    for (const std::string width : {"16.", "32.", "64."}) alias("cvt.s" + width + type, "cvt.u" + width + type);
    add("cvt.rn.f32." + type, [](From a) -> float { return a; });
  }

  void addConversions() {
    addConversionsFrom<uint16_t>("u16");
    addConversionsFrom<int16_t>("s16");
    addConversionsFrom<uint32_t>("u32");
    addConversionsFrom<int32_t>("s32");
    addConversionsFrom<uint64_t>("u64");
    alias("cvta.to.global.u64", "mov.b64");
    add("cvt.rmi.f32.f32", [](float a) { return floorf(a); });
    add("cvt.rni.f32.f32", [](float a) { return rintf(a); });
    add("cvt.rzi.f32.f32", [](float a) { return truncf(a); });
    add("cvt.sat.f32.f32", [](float a) { return fminf(fmaxf(a, 0), 1); });
    add("cvt.rzi.s32.f32", [](float a) -> int32_t {
      return std::isnan(a) ? 0 : std::clamp<double>(a, INT32_MIN, INT32_MAX);
    });
    add("cvt.rn.bf16x2.f32", [](float high, float low) { return toBf16(high) << 16 | toBf16(low); });
  }
};

}  // namespace ptx
