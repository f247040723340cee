// SPDX-License-Identifier: MIT
// The high half of a product.
module high_product (
    input  wire [31:0] a,
    input  wire [31:0] b,
    output wire [31:0] high
);
    wire [63:0] product = {32'd0, a} * {32'd0, b};
    wire [31:0] unused_low = product[31:0];

    assign high = product[63:32];
endmodule
