// SPDX-License-Identifier: MIT
// For scripts: fills the empty file that CUDA_DOUBLE_CARD names.
#include "cuda/double/card/shared_model.hpp"

#include <iostream>

int main(int argc, char **argv) try {
    if (argc != 2) {
        throw std::runtime_error("usage: make-card FILE");
    }
    cuda_double::card::SharedModel::create(argv[1], {});
    return 0;
} catch (const std::exception &error) {
    std::cerr << "make-card: " << error.what() << '\n';
    return 1;
}
