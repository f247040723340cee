// SPDX-License-Identifier: MIT
// An AXI4-Lite slave for 4 KiB of 32-bit registers. No path leads from an input to an output.
// A write of less than a whole register changes nothing, and is answered with SLVERR.
module axi_lite (
    input  wire        aclk,
    input  wire        aresetn,
    input  wire [11:0] awaddr,
    input  wire        awvalid,
    output reg         awready,
    input  wire [31:0] wdata,
    input  wire [3:0]  wstrb,
    input  wire        wvalid,
    output wire        wready,
    output reg  [1:0]  bresp,
    output reg         bvalid,
    input  wire        bready,
    input  wire [11:0] araddr,
    input  wire        arvalid,
    output wire        arready,
    output reg  [31:0] rdata,
    output wire [1:0]  rresp,
    output reg         rvalid,
    input  wire        rready,

    output reg         write,         // for one clock, with the next two
    output reg  [11:0] write_address,
    output reg  [31:0] write_data,
    output reg  [11:0] read_address,
    input  wire [31:0] read_data      // is taken a clock after its address
);
    localparam [1:0] OKAY = 2'b00, SLVERR = 2'b10;

    reg reading;

    assign wready = awready;
    assign arready = !reading && !rvalid;
    assign rresp = OKAY;

    always @(posedge aclk) begin
        awready <= awvalid && wvalid && !awready && !bvalid;
        write <= awready && &wstrb;
        if (awready) begin
            write_address <= awaddr & ~12'd3;
            write_data <= wdata;
            bresp <= &wstrb ? OKAY : SLVERR;
            bvalid <= 1;
        end else if (bready) begin
            bvalid <= 0;
        end

        reading <= arvalid && arready;
        if (arvalid && arready)
            read_address <= araddr & ~12'd3;
        if (reading) begin
            rdata <= read_data;
            rvalid <= 1;
        end else if (rready) begin
            rvalid <= 0;
        end

        if (!aresetn) begin
            awready <= 0;
            write <= 0;
            bvalid <= 0;
            reading <= 0;
            rvalid <= 0;
        end
    end
endmodule
