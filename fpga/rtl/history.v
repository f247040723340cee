// SPDX-License-Identifier: MIT
// The last 64 values of a word, with four taps. A tap of age 0 lags the input by two clocks.
module history (
    input  wire        clock,
    input  wire [5:0]  now,   // counts clocks
    input  wire [31:0] in,
    input  wire [23:0] ages,  // six bits for each tap
    output reg  [31:0] out0,
    output reg  [31:0] out1,
    output reg  [31:0] out2,
    output reg  [31:0] out3
);
    reg [31:0] values[0:63];

    wire [5:0] at0 = now + ~ages[5:0];
    wire [5:0] at1 = now + ~ages[11:6];
    wire [5:0] at2 = now + ~ages[17:12];
    wire [5:0] at3 = now + ~ages[23:18];

    always @(posedge clock) begin
        values[now] <= in;
        out0 <= values[at0];
        out1 <= values[at1];
        out2 <= values[at2];
        out3 <= values[at3];
    end
endmodule
