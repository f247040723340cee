// SPDX-License-Identifier: MIT
// One of MD5's 64 operations.
module md5_stage #(
    parameter ROUND = 0,
    parameter [7:0] ROTATION = 7
) (
    input  wire        clock,
    input  wire [31:0] word,
    input  wire [31:0] sine,
    input  wire [31:0] a,
    input  wire [31:0] b,
    input  wire [31:0] c,
    input  wire [31:0] d,
    output reg  [31:0] next_a,
    output reg  [31:0] next_b,
    output reg  [31:0] next_c,
    output reg  [31:0] next_d
);
    wire [31:0] mixed = ROUND == 0 ? d ^ (b & (c ^ d)) :
                        ROUND == 1 ? c ^ (d & (b ^ c)) :
                        ROUND == 2 ? b ^ c ^ d : c ^ (b | ~d);
    wire [31:0] sum = a + word + sine + mixed;

    always @(posedge clock) begin
        next_a <= d;
        next_b <= b + (sum << ROTATION | sum >> 8'd32 - ROTATION);
        next_c <= b;
        next_d <= c;
    end
endmodule
