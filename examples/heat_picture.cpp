// SPDX-License-Identifier: MIT
#include "heat_picture.hpp"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb/stb_image_write.h>

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <system_error>

namespace examples::heat {
namespace {

constexpr int channels = 3;
constexpr float palette[][channels] = {{4, 4, 20},    {66, 14, 104},  {150, 38, 102},
                                       {222, 80, 56}, {252, 166, 12}, {255, 255, 224}};

void append_colour(std::vector<unsigned char> &pixels, float degrees) {
    constexpr int last = std::size(palette) - 1;
    const float warmth = (degrees - HeatProblem::cold) / (HeatProblem::hot - HeatProblem::cold);
    const float place = last * std::sqrt(std::clamp(warmth, 0.0F, 1.0F)); // shows the cooling trail
    const int below = std::min(static_cast<int>(place), last - 1);
    for (int i = 0; i < channels; ++i) {
        pixels.push_back(static_cast<unsigned char>(std::lerp(
            palette[below][i], palette[below + 1][i], place - static_cast<float>(below))));
    }
}

} // namespace

void check_writable(const std::string &path) {
    struct stat status {};
    const bool exists = stat(path.c_str(), &status) == 0;
    const std::string folder = path.substr(0, path.rfind('/') + 1) + '.';
    if (exists && S_ISDIR(status.st_mode)) {
        errno = EISDIR;
    } else if (!path.empty() && (exists || errno == ENOENT) &&
               access((exists ? path : folder).c_str(), W_OK) == 0) {
        return;
    }
    throw std::invalid_argument("cannot write \"" + path + "\": " + std::strerror(errno) +
                                "; give another --output");
}

void write_picture(const std::string &path, const HeatProblem &problem,
                   std::span<const float> cells) {
    std::vector<unsigned char> pixels;
    pixels.reserve(channels * cells.size());
    for (const float degrees : cells) {
        append_colour(pixels, degrees);
    }
    std::string png;
    const auto keep = [](void *to, void *bytes, int size) {
        static_cast<std::string *>(to)->append(static_cast<const char *>(bytes), size);
    };
    if (stbi_write_png_to_func(keep, &png, static_cast<int>(problem.width),
                               static_cast<int>(problem.height), channels, pixels.data(), 0) == 0) {
        throw std::bad_alloc();
    }

    FILE *file = std::fopen(path.c_str(), "wb");
    const bool written = file != nullptr && std::fwrite(png.data(), png.size(), 1, file) == 1;
    if (file == nullptr || std::fclose(file) != 0 || !written) {
        throw std::system_error(errno, std::generic_category(), "cannot write " + path);
    }
}

} // namespace examples::heat
