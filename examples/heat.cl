// SPDX-License-Identifier: MIT
// The explicit five-point scheme, which is stable for factors up to a quarter. Every kind of unit
// gives the same bits, since each does the same sums and products in the same order, and fuses none.
// No value comes near the tiny ones that some devices flush to zero.
#pragma OPENCL FP_CONTRACT OFF

kernel void sweep(global float *to, global const float *from, int width, int torch_x, int torch_y,
                  int radius, float hot) {
    const int x = get_global_id(0), y = get_global_id(1), height = get_global_size(1);
    if (x >= width)
        return;

    // Beyond an edge, a cell is its own neighbour.
    global const float *row = from + y * width;
    global const float *north = y > 0 ? row - width : row;
    global const float *south = y + 1 < height ? row + width : row;
    const float centre = row[x];
    const float west = x > 0 ? row[x - 1L] : centre, east = x + 1 < width ? row[x + 1L] : centre;
    const float relaxed = centre + 0.2f * ((north[x] + south[x]) + (west + east) - 4 * centre);

    const int dx = x - torch_x, dy = y - torch_y;
    (to + y * width)[x] = dx * dx + dy * dy <= radius * radius ? hot : relaxed;
}
