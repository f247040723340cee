// SPDX-License-Identifier: MIT
// Turns the odometer's digits into UTF-8 characters in a padded MD5 block. Writing a character
// overwrites everything after the previous one, and appends the end mark and the length.
module md5_block (
    input  wire         clock,
    input  wire         flush,
    input  wire         set,            // a character of the alphabet, with its first byte lowest
    input  wire [7:0]   set_digit,
    input  wire [31:0]  set_character,
    input  wire         valid,
    input  wire [5:0]   place,
    input  wire [7:0]   digit,
    input  wire         ends_word,
    output wire         whole,          // the block holds a word
    output wire [511:0] block
);
    reg [2:0] ending;
    reg [1:0] placing;

    always @(posedge clock) begin
        ending <= flush ? 3'd0 : {ending[1:0], valid && ends_word};
        placing <= flush ? 2'd0 : {placing[0], valid};
    end
    assign whole = ending[2];

    // First clock: which character.
    reg [31:0] alphabet[0:255];
    reg [31:0] character;
    reg [5:0] its_place;

    always @(posedge clock) begin
        if (set)
            alphabet[set_digit] <= set_character;
        character <= alphabet[digit];
        its_place <= place;
    end

    // Second clock: where its bytes go.
    reg [5:0] starts[0:63];
    reg [63:0] shifted;
    reg [31:0] kept;
    reg [3:0] target;
    reg [5:0] size;

    wire [2:0] width = !character[7] ? 3'd1 : !character[5] ? 3'd2 : !character[4] ? 3'd3 : 3'd4;
    wire [5:0] start = its_place == 0 ? 6'd0 : starts[its_place];
    wire [5:0] following = its_place + 6'd1;

    always @(posedge clock) begin
        if (placing[0])
            starts[following] <= start + {3'd0, width};
        shifted <= ({32'd0, character} | 64'h80 << {width, 3'd0}) << {start[1:0], 3'd0};
        kept <= ~(32'hffffffff << {start[1:0], 3'd0});
        target <= start[5:2];
        size <= start + {3'd0, width};
    end

    // Third clock: the block.
    reg [5:0] length;

    always @(posedge clock)
        length <= size;
    assign block[511:448] = {55'd0, length, 3'd0};

    genvar i;
    generate
        for (i = 0; i < 14; i = i + 1) begin : words
            localparam [4:0] INDEX = i;
            reg [31:0] word;

            always @(posedge clock)
                if (placing[1]) begin
                    if (INDEX == {1'b0, target})
                        word <= word & kept | shifted[31:0];
                    else if (INDEX == {1'b0, target} + 5'd1)
                        word <= shifted[63:32];
                    else if (i != 0 && INDEX > {1'b0, target})
                        word <= 0;
                end
            assign block[32 * i +: 32] = word;
        end
    endgenerate
endmodule
