#include "app/program.hpp"

int main(int argc, char** argv) {
  return static_cast<int>(stallmap::app::run_program({argv, argv + argc}));
}
