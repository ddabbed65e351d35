// What an ETRecord says of where each instruction came from. Only its JSON members are read, never a pickle.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace opscope::importers::executorch {

// One call of a module.
struct Layer {
  std::string call;  // tells a module's calls apart
  std::string path;  // "blocks.0.conv"; empty for the root
  std::string type;  // "Conv2d"

  bool operator==(const Layer&) const = default;
};

// Where one or more of the graph's nodes came from.
struct Origin {
  std::vector<Layer> layers;           // those that hold all of the nodes, outermost first
  std::string line;                    // empty unless they share one
  std::vector<std::string> operators;  // "convolution"
  bool spans_layers = false;
};

struct Delegate {
  std::string backend;
  std::map<std::string, Origin, std::less<>> events;  // by id, with a number as its text
};

struct Method {
  std::string name;
  std::map<int32_t, Origin> instructions;
  std::map<int32_t, Delegate> delegates;  // by instruction
  std::vector<Layer> root;                // the one layer that holds the whole graph, if there is one
};

// Throws Error if the file is no ETRecord, is damaged, or maps no instructions.
std::vector<Method> read_record(const std::filesystem::path& file);

}  // namespace opscope::importers::executorch
