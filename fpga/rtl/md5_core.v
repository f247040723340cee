// SPDX-License-Identifier: MIT
// Searches words in dictionary order for one with a given MD5 hash, at up to a word each clock.
// An item is a word of 1 to 55 bytes, whose digits index a table of UTF-8 characters. The pipeline
// has 64 stages, and a carry costs two clocks for each digit. For an alphabet of more than 256
// characters, software refills the table between runs. Beside the registers of scan_control.v:
//
//   HASH            Four words: the hash sought, with its first byte lowest
//   LAST_PLACE      The characters in a word, minus one
//   LAST_DIGIT      The characters in the alphabet, minus one
//   DIGITS + 4 i    Digit i of the first word
//   ALPHABET + 4 d  The character for digit d, with its first byte lowest and zeros above it
module md5_core (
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
    localparam [11:0] HASH = 12'h020, LAST_PLACE = 12'h030, LAST_DIGIT = 12'h034,
                      DIGITS = 12'h100, ALPHABET = 12'h400;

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

    scan_control #(.CORE_ID("MD51")) control (
        .clock(aclk), .reset(!aresetn),
        .write(write), .write_address(write_address), .write_data(write_data),
        .read_address(read_address), .read_data(read_data),
        .restart(restart), .enable(enable), .entered(entered), .left(left), .found(found));

    reg [127:0] hash;
    reg [5:0] last_place;
    reg [7:0] last_digit;

    always @(posedge aclk)
        if (write)
            case (write_address)
                HASH:          hash[31:0] <= write_data;
                HASH + 12'd4:  hash[63:32] <= write_data;
                HASH + 12'd8:  hash[95:64] <= write_data;
                HASH + 12'd12: hash[127:96] <= write_data;
                LAST_PLACE:    last_place <= write_data[5:0];
                LAST_DIGIT:    last_digit <= write_data[7:0];
                default: ;
            endcase

    wire placing, ends_word, whole;
    wire [5:0] place;
    wire [7:0] digit;
    wire [511:0] block;
    wire [127:0] digest;

    odometer words (
        .clock(aclk), .restart(restart), .enable(enable),
        .set(write && write_address[11:8] == DIGITS[11:8]),
        .set_place(write_address[7:2]), .set_digit(write_data[7:0]),
        .last_place(last_place), .last_digit(last_digit),
        .valid(placing), .place(place), .digit(digit), .ends_word(ends_word));

    md5_block speller (
        .clock(aclk), .flush(restart),
        .set(write && write_address[11:10] == ALPHABET[11:10]),
        .set_digit(write_address[9:2]), .set_character(write_data),
        .valid(placing), .place(place), .digit(digit), .ends_word(ends_word),
        .whole(whole), .block(block));

    md5_pipeline hasher (
        .clock(aclk), .flush(restart), .valid(whole), .block(block), .ready(left), .digest(digest));

    assign entered = placing && ends_word;
    assign found = left && digest == hash;
endmodule
