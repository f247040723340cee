// SPDX-License-Identifier: MIT
// Trial division of a 64-bit number, at LANES divisors each clock. An item is a turn of a wheel:
// turn t holds the 48 numbers from 210 t that are prime to 2, 3, 5 and 7. Those of 2^32 and above
// pass every square root, and are not tried. A turn is a hit if one of its numbers divides, which
// each lane tests by exact division with a modular inverse. Beside the registers of scan_control.v:
//
//   NUMBER  Two words: the number, low half first
//   TURN    The first turn
module factor_core #(
    parameter LANES = 8  // must divide 48
) (
    input  wire        aclk,
    input  wire        aresetn,
    input  wire [11:0] s_axi_awaddr,
    input  wire        s_axi_awvalid,
    output wire        s_axi_awready,
    input  wire [31:0] s_axi_wdata,
    input  wire [3:0]  s_axi_wstrb,
    input  wire        s_axi_wvalid,
    output wire        s_axi_wready,
    output wire [1:0]  s_axi_bresp,
    output wire        s_axi_bvalid,
    input  wire        s_axi_bready,
    input  wire [11:0] s_axi_araddr,
    input  wire        s_axi_arvalid,
    output wire        s_axi_arready,
    output wire [31:0] s_axi_rdata,
    output wire [1:0]  s_axi_rresp,
    output wire        s_axi_rvalid,
    input  wire        s_axi_rready
);
    localparam [11:0] NUMBER = 12'h020, TURN = 12'h028;
    localparam PHASES = 48 / LANES;
    localparam LATENCY = 11;  // of a lane, with the register before it

    wire write, restart, enable, entered, left, found;
    wire [11:0] write_address, read_address;
    wire [31:0] write_data, read_data;

    axi_lite port (
        .aclk(aclk), .aresetn(aresetn),
        .awaddr(s_axi_awaddr), .awvalid(s_axi_awvalid), .awready(s_axi_awready),
        .wdata(s_axi_wdata), .wstrb(s_axi_wstrb), .wvalid(s_axi_wvalid), .wready(s_axi_wready),
        .bresp(s_axi_bresp), .bvalid(s_axi_bvalid), .bready(s_axi_bready),
        .araddr(s_axi_araddr), .arvalid(s_axi_arvalid), .arready(s_axi_arready),
        .rdata(s_axi_rdata), .rresp(s_axi_rresp), .rvalid(s_axi_rvalid), .rready(s_axi_rready),
        .write(write), .write_address(write_address), .write_data(write_data),
        .read_address(read_address), .read_data(read_data));

    scan_control #(.CORE_ID("DIV1")) control (
        .clock(aclk), .reset(!aresetn),
        .write(write), .write_address(write_address), .write_data(write_data),
        .read_address(read_address), .read_data(read_data),
        .restart(restart), .enable(enable), .entered(entered), .left(left), .found(found));

    // The nth number that is prime to 210, counting from 0.
    function [7:0] spoke(input integer n);
        integer candidate, seen;
        begin
            spoke = 0;
            seen = 0;
            for (candidate = 1; candidate < 210; candidate = candidate + 2)
                if (candidate % 3 != 0 && candidate % 5 != 0 && candidate % 7 != 0) begin
                    if (seen == n)
                        spoke = candidate[7:0];
                    seen = seen + 1;
                end
        end
    endfunction

    reg [63:0] number;
    reg [31:0] turn;
    reg [39:0] base;
    reg [5:0] phase;
    reg [LATENCY-1:0] ending;

    assign entered = enable && {26'd0, phase} == PHASES - 1;
    assign left = ending[LATENCY-1];

    always @(posedge aclk) begin
        if (write)
            case (write_address)
                NUMBER:         number[31:0] <= write_data;
                NUMBER + 12'd4: number[63:32] <= write_data;
                TURN:           turn <= write_data;
                default: ;
            endcase

        if (restart || entered) begin
            base <= restart ? {8'd0, turn} * 40'd210 : base + 40'd210;
            phase <= 0;
        end else if (enable) begin
            phase <= phase + 6'd1;
        end
        ending <= restart ? {LATENCY{1'b0}} : {ending[LATENCY-2:0], entered};
    end

    wire [LANES-1:0] hits;
    assign found = |hits;

    genvar i, j;
    generate
        for (i = 0; i < LANES; i = i + 1) begin : lanes
            wire [8*PHASES-1:0] spokes;
            for (j = 0; j < PHASES; j = j + 1) begin : phases
                localparam [7:0] SPOKE = spoke(j * LANES + i);
                assign spokes[8 * j +: 8] = SPOKE;
            end

            wire [39:0] candidate = base + {32'd0, spokes[8 * phase +: 8]};
            reg [31:0] divisor;
            reg [LATENCY-1:0] tried;
            wire divides;

            always @(posedge aclk) begin
                divisor <= candidate[31:0];
                tried <= restart ? {LATENCY{1'b0}} :
                                   {tried[LATENCY-2:0], enable && candidate[39:32] == 0};
            end

            divider lane (.clock(aclk), .number(number), .divisor(divisor), .divides(divides));
            assign hits[i] = tried[LATENCY-1] && divides;
        end
    endgenerate
endmodule
