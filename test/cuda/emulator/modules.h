// The stand-in does not run PTX. It compiles the source that the PTX's first comments quote, and takes from the PTX
// itself what a driver would check: the target, the kernels' names and their launch bounds.
#pragma once
#include <dlfcn.h>

#include <fstream>
#include <map>
#include <sstream>

#include "launch.h"

namespace emulation {

struct Kernel {
  std::string name;
  int device;
  unsigned maxThreads = 1024;
  unsigned maxDynamicShared = 48 * 1024;
  Bind bind;
  RunGrid run;
};

struct Module {
  int target = 0;
  std::string source;
  std::map<std::string, Kernel> kernels;

  Module(const char* ptx, int device) {
    std::istringstream lines(ptx);
    Kernel* kernel = nullptr;
    char name[256];
    for (std::string line; std::getline(lines, line);) {
      if (line.rfind("//| ", 0) == 0) source += line.substr(4) + "\n";
      sscanf(line.c_str(), ".target sm_%d", &target);
      if (kernel) sscanf(line.c_str(), ".maxntid %u", &kernel->maxThreads);
      if (sscanf(line.c_str(), ".visible .entry %255[^(]", name) == 1) kernel = &(kernels[name] = {name, device});
    }
    for (const auto& [name, _] : kernels) source += "EXPORT_KERNEL(" + name + ")\n";
  }

  // The script lies beside this library, and keeps what it has compiled.
  bool compile() {
    static const char anchor = 0;
    Dl_info self;
    dladdr(&anchor, &self);
    std::string folder = self.dli_fname;
    folder.erase(folder.rfind('/'));
    const std::string stem = folder + "/module-" + std::to_string(std::hash<std::string>{}(source));
    if (access((stem + ".so").c_str(), R_OK) != 0) {
      const std::string mine = stem + "-" + std::to_string(getpid()) + ".cpp";
      std::ofstream(mine) << source;
      if (system(("sh " + quoted(folder + "/compile.sh") + " " + quoted(mine) + " " + quoted(stem + ".so")).c_str())) {
        return false;
      }
    }
    void* library = dlopen((stem + ".so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) return false;
    for (auto& [name, kernel] : kernels) {
      kernel.bind = reinterpret_cast<Bind>(dlsym(library, ("bind_" + name).c_str()));
      kernel.run = reinterpret_cast<RunGrid>(dlsym(library, "runGrid"));
    }
    return true;
  }

  static std::string quoted(const std::string& path) {
    std::string text = "'";
    for (char c : path) text += c == '\'' ? "'\\''" : std::string(1, c);
    return text + "'";
  }
};

}  // namespace emulation
