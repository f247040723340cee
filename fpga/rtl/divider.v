// SPDX-License-Identifier: MIT
// Whether an odd divisor divides a number: an answer each clock, ten clocks later.
//
// It divides from the low end, which takes a few multipliers where long division takes 64
// subtracters. With x = 1 / d modulo 2^32, subtracting (x * low half) * d clears the number's low
// half. What is left is a multiple of d just if multiplying it by x and then by d stays below 2^32.
// Newton's iteration x * (2 - d * x) doubles the correct bits of x, and (3 * d) ^ 2 has five.
module divider (
    input  wire        clock,
    input  wire [63:0] number,  // must be steady
    input  wire [31:0] divisor,
    output reg         divides
);
    // The digit in a register's name is the number of clocks by which it lags the divisor.
    reg [31:0] d1, d2, d3, d4, d5, d6, d7, d8, d9;
    reg [7:0] x1, x2;
    reg [15:0] error2, x3, x4;
    reg [31:0] error4, x5, x6, x7, x8;
    reg [31:0] quotient6, carry7, rest8, quotient9;
    reg negative8, negative9;

    wire [7:0] guess = (8'd3 * divisor[7:0]) ^ 8'd2;
    wire [31:0] carry, overflow;

    high_product first (.a(quotient6), .b(d6), .high(carry));
    high_product second (.a(quotient9), .b(d9), .high(overflow));

    always @(posedge clock) begin
        x1 <= guess * (8'd2 - divisor[7:0] * guess);
        error2 <= 16'd2 - d1[15:0] * {8'd0, x1};
        x3 <= {8'd0, x2} * error2;
        error4 <= 32'd2 - d3 * {16'd0, x3};
        x5 <= {16'd0, x4} * error4;
        quotient6 <= x5 * number[31:0];
        carry7 <= carry;
        rest8 <= number[63:32] - carry7;
        negative8 <= number[63:32] < carry7;  // and above -d, so no multiple of it
        quotient9 <= x8 * rest8;
        divides <= overflow == 0 && !negative9;

        negative9 <= negative8;
        x2 <= x1;
        x4 <= x3;
        x6 <= x5;
        x7 <= x6;
        x8 <= x7;
        d1 <= divisor;
        d2 <= d1;
        d3 <= d2;
        d4 <= d3;
        d5 <= d4;
        d6 <= d5;
        d7 <= d6;
        d8 <= d7;
        d9 <= d8;
    end
endmodule
